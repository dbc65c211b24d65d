"""Finds English abbreviations: titles, streets, and the clipped words of accounts."""

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans.english import lexicon
from antiphon_workers.text.spans.kinds import Letters, Words
from antiphon_workers.text.spans.scanning import finder, numeric
from antiphon_workers.text.spans.writing import DOT

_LABELS = lexicon.LABELS | lexicon.PLAIN_LABELS


def _cased(found: Match, words: dict[str, str]) -> Words | None:
    word = words.get(found["short"].lower())
    return Words(word.capitalize() if found[0].istitle() else word) if word else None


FINDERS = (
    # With no full stop, these are known by the house number or the ordinal before them. In
    # another letter case, those of two letters are as often something else: "40 MG SQ".
    numeric(
        r"\b(?=[A-Za-z]{2,4}\b)(?<=\d (?:\p{Lu}\w{0,20}\.? ){1,3}|\d(?:st|nd|rd|th) )"
        rf"(?:{any_of(lexicon.STREETS)}(?=,|$| \p{{Ll}}| (?:[NS][EW]|Apt|Ste|Suite|Unit)\b| #)"
        rf"|(?i:{any_of(s for s in lexicon.STREETS if len(s) > 2)})(?=,|\.?$)|st(?=,|\.?$))",
        lambda found: Words(lexicon.STREETS[found[0].title()]),
    ),
    # This "no" is an answer, and what follows is another sentence.
    numeric(r"no\.(?<=\b(?:said|says?|answer is|yes or) no\.)(?= \d)", Words("no;")),
    finder(
        rf"\b(?i:no)(?<=\b(?i:{any_of(lexicon.NUMBERED)})\.? ..)\.(?=:| is\b| [A-Z]{{1,4}}-?\d)",
        Words("number"),
    ),
    numeric(
        rf"(?i)\b(?<!\.)(?P<short>{any_of(lexicon.LABELS)})\.(?= ?\d)",
        lambda found: Words(_LABELS.get(found["short"].lower(), found[0])),
    ),
    numeric(
        rf"\b(?!FL\b)(?P<short>(?i:{any_of(lexicon.PLAIN_LABELS)}))\b\.?"
        r"(?=:? ?(?:[#$(+]|\p{Lu}{0,3}-?\d|(?i:no\.|number)))",
        lambda found: _cased(found, _LABELS),
    ),
    numeric(rf"[Ff]l(?<=\d(?:st|nd|rd|th) ..)r?\b{DOT}", Words("floor")),
    finder(
        r"\b(?P<short>[Mm](?:in|ax))\.(?= (?i:payment|balance|amount|order|deposit|due|purchase))",
        lambda found: _cased(found, {"min": "minimum", "max": "maximum"}),
    ),
    finder(r"\bP\.? ?O\.?(?= (?i:box)\b)", Letters("PO")),
    # "St." and "Dr." are titles before a name, unless they follow one: "Elm St. Monday".
    finder(
        rf"\b(?=[A-Z])(?!(?<=\S \p{{Lu}}\w+ )(?:St|Dr))({any_of(lexicon.TITLES)})\.?(?= \p{{Lu}})",
        lambda found: Words(lexicon.TITLES[found[1]]),
    ),
    finder(
        rf"\b(?=\w{{1,6}}\.)({any_of(lexicon.ABBREVIATIONS)})(?=\.){DOT}",
        lambda found: Words(lexicon.ABBREVIATIONS[found[1]]),
    ),
    finder(
        rf"\b(?<![/.])(?!AVG|AMT)(?P<short>(?i:{any_of(lexicon.CLIPPED)}))(?![\w/]|\.\w){DOT}",
        lambda found: _cased(found, lexicon.CLIPPED),
    ),
)
