"""Tells words in capitals from acronyms. Words get small letters, so that no voice spells them."""

import re

import regex

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans.english import lexicon
from antiphon_workers.text.spans.kinds import Words
from antiphon_workers.text.spans.scanning import finder

# A voice spells any two or three capitals, so the words of that length have to be known.
_SHORT_WORDS = frozenset(
    """
    ah an as at be by do go he hi if in is me my no of oh on ox so to up we
    ace age ago aid aim air all and ant any ape apt app arc are arm art ash ask ate awe axe bad bag
    ban bar bat bay bed bee beg bet big bin bit bow box boy bud bug bun bus but buy bye cab can cap
    car cat cop cow cry cub cue cup cut dad dam day den dew did die dig dim dip dog dot dry due dug
    dye ear eat egg ego elf elm end eve eye fan far fat fax fed fee few fig fin fit fix flu fly foe
    fog for fox fry fun fur gap gas gel gem get god got gum gun gut guy gym had ham has hat hay hen
    her hey hid him hip his hit hop hot how hub hug hum hut ice icy ill ink inn ion its ivy jam jar
    jaw jet job jog joy jug key kid kin kit lab lad lag lap law lay led leg let lid lie lip lit log
    lot low mad man map mat max men met mid mix mob mom mop mud mug mum nap net new nil nod nor not
    now nut oak oar oat odd off oil old one opt our out owe owl own pad pal pan pat paw pay pea peg
    pen per pet pie pig pit pod pop pot pro pub put rag ran rap rat raw ray red rib rid rig rim rip
    rob rod rot row rub rug run sad saw say sea see set sew she shy sin sip sir sit six ski sky sly
    sob son sow soy spa spy sub sue sum sun tab tag tan tap tar tax tea ten the tie tin tip toe ton
    too top tow toy try tub tug two use van vet via vow war was wax way web wed wet why wig win wit
    won wow yay yes yet you zip zoo
    amy ann ben bob dan don ian jim joe jon kim lee los san sam ted tim tom
    """.upper().split()
)
# These are words among other words in capitals, and left as they are elsewhere.
_EITHER = frozenset({"US", "IT", "AM", "OR", "WHO", "ACT", "ADD", "SAT", "PIN", "MAY", "BID"})
_ACRONYM_HERE = regex.compile(
    r"(?i)(?<=\b(?:the|an|our|your) )(?:US|IT|OR|WHO)\b|(?<=\d ?)AM\b|(?<!\bCONTACT )US (?:dollars?"
    r"|citizens?|residents?|government|mail|bank|postal|army|navy|customs|passports?|address)\b"
    r"|(?<=\b(?:in|from) )US (?=only)|IT (?:department|support|team|help ?desk|services?|staff)\b"
)
_WORD_HERE = regex.compile(
    r"(?<=\bI )AM|(?<=\w,? )OR(?= \w)|WHO(?= (?:are|am|do|did)\b)|(?<=\w )PIN|PIN(?!:)"
    r"|(?<=\b(?:[Cc]ontact|[Cc]all|[Ee]mail|[Tt]ell|[Jj]oin|[Ll]et) )US(?! \p{Lu})"
    r"|IT(?= (?:off|on|up|down|out|back|again|now)\b)"
)
# These could be pronounced, and aren't.
SPELT = frozenset(
    {"APR", "ASAP", "USPS", "UCLA", "USDA", "ADHD", "AARP", "ASPCA", "IEEE", "NAACP", "ESPN"}
    | {"ACLU", "OECD", "ISBN", "USAA", "EEOC", "UEFI", "IMEI", "CAPD", "COPD", "UPS", "ETA", "IRA"}
)

# The consonants that an English word can begin with.
_ONSET = (
    r"(?:[BCFGKPS]L|[BCDFGKPTW]R|[CGPRSTW]H|S[CKMNPQTW]|[DT]W|[GKP]N|PS|MC.|S[CPT][HLR]"
    r"|[CPST]H[LR]|.)"
)
_PRONOUNCEABLE = regex.compile(
    rf"(?:(?=[^AEIOU]){_ONSET})?(?:[AEIOUY]{{1,4}}+[^AEIOUY]{{0,5}}+)++"
    r"(?<![JQ]|[^AEIOUYNLRMFZT][BFVXZ])"
)
_CAPITALS = r"\p{Lu}{2,}+(?:['’](?:S|T|D|M|LL|RE|VE))?"
_NEIGHBOURS = (
    regex.compile(rf"(?r)\b({_CAPITALS})(?:[^\p{{L}}\d]{{1,12}}[AI])?[^\p{{L}}\d]{{1,12}}\Z"),
    regex.compile(rf"[^\p{{L}}\d]{{1,12}}(?:[AI][^\p{{L}}\d]{{1,12}})?({_CAPITALS})\b"),
)


def is_word(capitals: str) -> bool:
    """Whether a run of capitals, whatever is around it, is a word."""
    if len(capitals) <= 3:
        return capitals in _SHORT_WORDS
    if capitals in SPELT or re.fullmatch("[IVX]+", capitals):
        return False
    return not capitals.isascii() or _PRONOUNCEABLE.fullmatch(capitals) is not None


def _shouted(found: Match) -> bool:
    """Whether a neighbour of the match is a word in capitals."""
    before = _NEIGHBOURS[0].search(found.string[max(found.start() - 60, 0) : found.start()])
    after = _NEIGHBOURS[1].match(found.string, found.end())
    words = [near[1] for near in (before, after) if near]
    return any(is_word(word) or word in _EITHER or not word.isalpha() for word in words)


def _word(found: Match) -> Words | None:
    word, here = found["word"], (found.string, found.start())
    if found["ending"] and found["ending"][1:] != "S":
        said = True
    elif word in _EITHER:
        context = found["ending"] or _WORD_HERE.match(*here) or _shouted(found)
        said = bool(context) and not _ACRONYM_HERE.match(*here)
    else:
        said = is_word(word)
    if not said:
        return None
    # espeak ends a sentence only before a capital.
    return Words(found[0].capitalize() if found["first"] is not None else found[0].lower())


FINDERS = (
    # The article, unless it is the letter of "PLAN A" or of "A B C".
    finder(
        rf"A(?<=\b(?!{any_of(map(str.upper, lexicon.LETTERED))} |AN |THE )\p{{Lu}}{{2,20}},? A)"
        r"(?= (?!(?:AND|OR|IS|TO) )(?:\p{Lu}{2}|\p{Sc}?\d[\d,.%]* \p{Lu}{2}))",
        Words("a"),
    ),
    finder(
        r"(?=\p{Lu})(?<![\w'’&/])(?P<first>(?<=(?:^|[.!?] )\W{0,3}))?"
        r"(?P<word>\p{Lu}{2,}+|I(?=['’]\p{Lu}))(?P<ending>['’](?:S|T|D|M|LL|RE|VE))?(?![\w&]|-\d{3}(?<=\b\w{1,3}-...))",
        _word,
    ),
)
