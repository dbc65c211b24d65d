"""Whether the words before a pause read as finished. Pure.

The two mistakes don't cost the same. A speaker who is wrongly waited for gets a late answer, and
one who is wrongly taken to have finished is cut off. So whatever is in doubt is unfinished.
"""

import regex

from antiphon_workers.runtime.recognition import Hypothesis

_SENTENCE_END = regex.compile(r"(?<!\.)(\p{Sentence_Terminal})[\p{Pf}\p{Pe}\p{Pi}\"']*$")
_WORD = regex.compile(r"\w+(?:['’.,:]\w+)*")

_NEVER_LAST = {
    "en": """a an the my your our their its every and or but nor because although unless whether if
        than whose whereas upon into onto toward towards via versus mr mrs ms dr um uh er erm i'm
        i've i'll i'd we're we've we'll we'd you're you've you'll you'd they're they've they'll
        they'd he's he'll he'd she's she'll she'd it's it'll that's there's what's let's""",
    "de": """und oder aber sondern weil dass ob wenn der dem den des einem einen einer eines im am
        zum zur vom beim ins für ohne gegen von bei äh ähm""",
    "es": "el la los las un unos unas y o pero porque de del al a en con sin por para mi tu su que",
    "fr": "le la les une des du de et ou mais parce que à au aux dans chez sur par mon ma mes euh",
    "it": "il lo la gli le un e o ma che di del della a al alla da in con per mio mia",
    "nl": "de en of maar omdat naar van mijn",
    "pt": "o a os as e ou mas porque de do da dos das em no na com sem por para meu minha que",
}
"""Articles, conjunctions and the like, which ask for more."""

_LAST_ONLY_IN_QUESTIONS = {
    "en": """to of for from with without at by about as between among during against until till
        since while when where which who whom i he she we they very""",
}
"""As in "Where are you from?"."""

_SHORT_ANSWER_WORDS = 2
"""A model is seldom sure of "Yes, please." either, as it has nothing to go by."""

_DIGITS = frozenset("zero oh one two three four five six seven eight nine".split())  # noqa: SIM905
_NUMBER_NAMES = regex.compile(r"\b(number|code|account|phone|card|zip|pin|reference|extension)\b")
_YEAR = regex.compile(r"(19|20)\d\d")


def is_finished(hypothesis: Hypothesis) -> bool:
    text, language = hypothesis.text.strip().lower(), hypothesis.language or "en"
    if not (words := _WORD.findall(text)):
        return True  # It was a noise.
    if not (end := _SENTENCE_END.search(text)):
        return False
    if hypothesis.ending_in_doubt and len(words) > _SHORT_ANSWER_WORDS:
        return False
    dangling = _NEVER_LAST.get(language, "")
    if end[1] != "?":
        dangling += " " + _LAST_ONLY_IN_QUESTIONS.get(language, "")
    return not (words[-1].replace("’", "'") in dangling.split() or _is_being_read_out(words))


def _is_being_read_out(words: list[str]) -> bool:
    """Whether it ends in a number that may have more digits. Nothing says how many there are."""
    last = words[-1]
    if not _is_digits(last):
        return False
    if len(words) == 1:
        return len(last) != 2 or not last.isdigit()  # "42." is an answer.
    long = last.isdigit() and len(last) > 2 and not _YEAR.fullmatch(last)
    return long or _is_digits(words[-2]) or bool(_NUMBER_NAMES.search(" ".join(words[-8:])))


def _is_digits(word: str) -> bool:
    return word in _DIGITS or word.isdigit()
