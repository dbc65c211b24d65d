"""Finds sounds that are no words, and gives each one spelling. A voice would name their letters."""

from antiphon_workers.text.rewriting import Match
from antiphon_workers.text.spans.kinds import Words
from antiphon_workers.text.spans.scanning import finder

_SOUNDS = {
    "mm-hmm": r"m++-?h++m++",
    "mm-mm": r"m{2,}+-m{2,}+",
    "hmm": r"h++m{2,}+|(?-i:[Hh]m)",
    # Elsewhere "mm" is a unit, or the month of a form.
    "mmm": r"m{3,}+|(?<=^|[.!?,] )(?-i:[Mm]m)(?=[,.!?]|$)",
    "shh": r"s++c?h{2,}+|s{3,}+h|(?-i:[Ss]h)(?=!)",
    "psst": r"ps{2,}+t++|(?-i:[Pp]st)(?=[!,])(?<=^\W*\w+)",
    "pfft": r"pf{2,}+t*+|pft",
    "brr": r"br{2,}+",
    "grr": r"gr{2,}+",
    "tsk": r"tsk",
    "zzz": r"z{3,}+",
    "ah": r"a++h{2,}+",
    "oh": r"o++h{2,}+",
    "uh": r"u++h{2,}+",
    "um": r"u++h?m{2,}+",
    "aw": r"a++w{2,}+",
}


def _sound(found: Match) -> Words:
    sound = list(_SOUNDS)[(found.lastindex or 1) - 1]
    return Words(sound.capitalize() if found[0][0].isupper() else sound)


FINDER = finder(
    r"(?i)\b(?=[ast]?[hsw]|[bg]rr|[mz]|p[sf]|[aou]++[hmw]|sch)(?<![/@]|\w[.-](?<!tsk-))(?:"
    + "|".join(f"({pattern})" for pattern in _SOUNDS.values())
    + r")(?![\w/]|-(?!tsk)\w)",
    _sound,
)
