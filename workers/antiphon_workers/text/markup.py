"""The cleaner that every synthesis engine calls: text without its markup, emoji and controls.

Markdown and HTML are written with signs that also mean something: `>` is a quotation and "greater
than". A sign goes only where it has the shape of markup, so those that are left are to be spoken.
The text is one segment, so the other half of a pair of marks may be in another.
"""

import html
import string
import unicodedata

import regex

from antiphon_workers.text import lines
from antiphon_workers.text.rewriting import SINGLE_SPACES, Match, any_of, rewrite, table

# Until the last rule, a star or hash that is known not to be markup has a look-alike's form.
_STAR, _HASH = "∗", "⌗"
_YES, _NO = "⍻", "⌧"  # and so has a tick or cross that is an answer
_MASK = f" {_STAR * 3}"
_KEPT = str.maketrans("*#", _STAR + _HASH)
# The punctuation that `say-as` spells waits out the rules as symbols that no text has.
_STAND_INS = "".join(chr(0x1D300 + index) for index in range(len(string.punctuation)))
_HIDDEN = str.maketrans(string.punctuation, _STAND_INS)
_SHOWN = str.maketrans(_STAND_INS, string.punctuation)

_SAME = {"‑": "-", "‐": "-", "➕": "+", "➖": "−", "➗": "÷", "✕": "×", "⩽": "≤", "⩾": "≥"}
_SAME |= {"ſ": "s"}  # A pattern that ignores case takes it for one, and a table doesn't.
_SAME |= {"≦": "≤", "≧": "≥", "∕": "/", "✱": "*", "⋅": "·", "∙": "·", "∼": "~", "🔟": "10"}
_LATEX = {"times": "×", "cdot": "×", "div": "÷", "pm": "±", "approx": "≈", "sqrt": "√", "pi": "π"}
_LATEX |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠"}

_ATTRIBUTES = r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*+\s*+/?>"""
_INDENT = r"^[^\S\n]*+"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
_IN_WORD = rf"(?!{_UNSPACED})[\w*]"
# What follows a telephone's key in a menu, and seldom a bullet.
_KEY_USE = (
    r" (?:key|button|or [#*\d](?!\w)|(?:to|for) (?:\w+ ){0,3}(?:repeat|return|back|cancel|exit|hear"
    r"|menu|operator|agent|again|over|replay|skip|finish|confirm|continue|options|help)\b"
    r"|= |(?:para|pour|per|zum|um|om|для|чтобы) (?:\w+ ){0,2}(?:repetir|volver|voltar|répéter"
    r"|réécouter|revenir|ripetere|tornare|[Ww]iederholen|herhalen|повтор\w+)\b)"
)
_KEY_VERB = r"\b(?i:press|dial|hit|tap|push) "
_TICK, _CROSS = r"[✓✔✅☑]\ufe0f?", r"[✗✘❌❎]\ufe0f?"


def _compatible(found: Match) -> str:
    return unicodedata.normalize("NFKC", found[0])


def _keep(found: Match) -> str:
    return found["sign"].translate(_KEPT)


def _hidden(found: Match) -> str:
    return html.unescape(found[0]).translate(_HIDDEN)


def _without_brackets(found: Match) -> str:
    return regex.sub(rf"<(/?[A-Za-z][\w:-]*+(?={_ATTRIBUTES})[^>]*+)>", r" \1 ", found[0])


def _cells(found: Match) -> str:
    cells = [regex.sub(rf"\A{_TICK}\Z", _YES, cell.strip()) for cell in found[1].split("|")]
    return " " + ", ".join(cell for cell in cells if cell.strip("-–—:"))


def _rating(found: Match) -> str:
    return f" {found[0].count('★')}/{len(found[0])} "


_CHARACTERS = table(
    (r"\P{M}?\p{M}+|[\u1100-\u11ff]+|\p{NFC_QC=N}", lambda f: unicodedata.normalize("NFC", f[0])),
    (r"(?:\S[\u0335\u0336] ?)+", " "),  # struck out
    (r"\x1b\[[\d;]*+m", ""),  # a terminal's colours
    # Full-width forms but for punctuation, ligatures, "fancy" letters, subscripts and units in one
    # character. NFKC on the whole text would make 10² into 102.
    (
        r"(?:(?![！（），：；？～｡､])[\uff00-\uffef\ufe5f-\ufe6b\ufb00-\ufb06"
        r"\U0001d400-\U0001d7ff\u3380-\u33df₀-₉℃℉])+",
        _compatible,
    ),
    (any_of(_SAME), lambda found: _SAME[found[0]]),
    (r"(?P<sign>[*#])\ufe0f?\u20e3", _keep),  # a key, as an emoji
)

_TAGS = table(
    (r'(?<=<say-as interpret-as="(?:characters|telephone|digits)">)[^<]++', _hidden),
    (r"(?<!`)`[^`\n]{1,200}+`", _without_brackets),  # a tag in a code span is its subject
    (r"(?=\n)(?<=\w[^\S\n]*)(?=\n\s*\n|\n\Z)", "."),  # a heading or list item ends like a sentence
    (rf" ?<break{_ATTRIBUTES}", ", "),
    (r"(?<=\w)<sup>([-−]?\d+)</sup>", r"^\1"),
    (
        rf"(?<=\w)(?:<br{_ATTRIBUTES}|</(?:p|s|li|h[1-6]|t[dhr])>)(?!\s*+(?:<[^<>]*+>\s*+)*+\Z)",
        ", ",
    ),
    (rf"</?(?:b|i|u|em|strong|span){_ATTRIBUTES}", ""),
    (rf"</?[A-Za-z][\w:-]*+{_ATTRIBUTES}|<!--.{{0,300}}?-->|<(?:\?xml|!DOCTYPE)[^<>]*+>", " "),
    (r"!?\[([^\[\]]*+)\]\([^()\s]*+\)", r"\1"),  # a link is read by its label
    (r"\b(?:https?|ftp)://([^\s?#<>]*[\w/])(?:[?#][^\s<>]*[\w/=])?", r"\1"),  # less scheme, query
)

_FORMULAS = table(
    (rf"\\({any_of(_LATEX)})(?!\p{{L}})", lambda found: _LATEX[found[1]]),
    (r"\\(?:text|mathrm|mathbf|boxed)\{([^{}]*+)\}", r"\1"),
    (r"\^\{([^{}]*+)\}", r"^\1"),
    # Between dollar signs, unless they are those of two prices: "$5 or 6$".
    (
        r"(?<!\S)\$(?=[\w\\(])(?!\d[\d.,]*+ [\w ,.]++\$)"
        r"([^$\n]{0,80}[^\s$=+×÷^<>≤≥/*–-])\$(?![\w$])",
        r"\1",
    ),
    (r"\\[dt]?frac\{([^{}]*+)\}\{([^{}]*+)\}", r" \1/\2 "),
    (r"\\[()\[\]]|\$\$+(?!\d)", " "),
)

_LINES = table(
    (r"(?<![-=<])(?:<?-+>|=+>|<-+(?= \p{L}))|[⇒⟶➔➜➡]", "→"),
    # A table's row, unlike "|x| + |y|".
    (rf"{_INDENT}\|(?!\w++\| )([^\n]*)\|[^\S\n]*+$", _cells),
    (r"(?<=\w )===(?= \w)", "="),
    (rf"{_INDENT}(?:(?:```|~~~)[\w+#-]*[.,]?|(?:\* ?){{3,}}+\r?$)|\+?(?:[-=_:]{{3,}}\+?)+", " "),
    # Before an amount, ">" is a comparison even at the start of a line.
    (rf"{_INDENT}(?:>(?!=| ?[-−]?\p{{Sc}}?\.?\d(?!\d?[.)] ))[^\S\n]*+|>(?=>))+", " "),
    (rf"{_INDENT}(?P<sign>\*(?={_KEY_USE})|#(?={_KEY_USE}| (?:to|for|of|when|if|is) ))", _keep),
    (rf"{_INDENT}#{{1,6}}\s++(.*?)(?: #{{2,6}})?$", r" \1"),
    (rf"{_INDENT}[-*+•→](?:\s++(?:\[[ xX]\])?|(?<=→))", " "),
)

_EMPHASIS = table(
    (r"\\(?P<sign>[*#$%&_+.!<>~-])", _keep),
    (r"""(?<=[`"'“‘(\[「])(?P<sign>[*#])(?=[`"'”’)\]」])""", _keep),
    (r"(?<=(?<!\S)\*\*)(?P<sign>\*)(?=\*\*(?![\w*]))(?!\*\* [*\d])", _keep),  # a bold star
    # Two stars are keys in a code that ends with a hash, or by themselves after "press".
    (r"(?<![\w*#])(?P<sign>[*#]{2}\d[\d*]{0,30}#)(?![\w*])", _keep),
    (rf"(?<={_KEY_VERB})(?P<sign>\*\*)(?=\d*+(?:[\s.,]|$)(?![^\n]*\*\*))", _keep),
    # The hidden part of a number, as in "**** **** 1234" and "***-**-1234".
    (r"(?<![*•])(?=[*•]{3})(?:[*•]++[ -]?){1,6}+(?=\d++(?![^*\n]{0,80}(?<![\s-])\*))", _MASK),
    (rf"(?<!{_IN_WORD})(\*{{1,3}})(?=[^\s*,.])([^*\n]{{1,300}}+)(?<=\S)\1(?!{_IN_WORD})", r"\2"),
    # Of the stars with no partner, these are operators, keys and ratings.
    (r"(?<=[\d)%])(?P<sign>\*\*?)(?=[-−(]?\p{Sc}?\d)|(?<=\w )(?P<sign>\*\*)(?= \d)", _keep),
    (r"(?<![^\s(:/→])(?P<sign>\*)(?![\p{L}\p{Sc}\p{Ps}\p{Pi}\"'*_`¿¡]|\d+[,.]\d)", _keep),
    (r"(?<=[\d#])(?P<sign>\*)(?=#| \d)|(?<=#)(?P<sign>\*)|(?<=(?<!\S)\d)(?P<sign>\*)(?= )", _keep),
    (r"(?P<sign>\*)(?=を押|キー|ボタン|号?键)", _keep),
    (rf"(?<=\b\p{{L}}|{_UNSPACED})(?P<sign>\*)(?=\p{{L}}\b|\d|{_UNSPACED})", _keep),
    (r"(?<=\d)(?P<sign>\*)(?=[\p{L}(])|(?<=\p{L})(?P<sign>\*)(?=\d)", _keep),
    (r"(?<=\d)(?:\*+|`+|~~)(?=\d)", " "),
    (r"\*+|`+|~~|#{3,}", ""),
    (r"(?<![\p{L}\d_])_++|(?<!_)_++(?![\p{L}\d])", ""),
    (r"(?<=\w)\((e?s)\)", r"\1"),
)

_BRACKETS = table(
    (r"&#?\w{1,32};", lambda found: html.unescape(found[0])),
    (r"<\|(\w++)\|>", r" \1 "),  # a language model's control token
    (r"(?<![\w<])<<?(?=/?\p{L})([^<>\n]{1,200}+)(?<=[^\s=-])>>?(?![\d=])", r" \1 "),
    (r"(?<!\d ?)(?:<<+|>>+)|(?<!\S)(?:[>^]_*[<^]|>?[:;=]-?[()])(?![\w(])", " "),  # and emoticons
)

_UNSPOKEN = table(
    (r"[¼-¾⅐-⅞]", lambda found: f" {_compatible(found)}"),
    # A square or a cube stays as it is, since after a unit it is no power.
    (r"(?![²³](?![⁰¹²³⁴-⁹]))⁻?[⁰¹²³⁴-⁹]+", lambda found: f"^{_compatible(found)}"),
    (r"[①-⒛⓪-⓿❶-➓]", lambda found: f" {unicodedata.numeric(found[0]):g} "),
    (r"[Ⅰ-Ⅻ]", _compatible),
    (r"(?<=\d ?)✖\ufe0f?(?= ?\d)", "×"),
    # Without its cross, "❌ Take with alcohol" would say the opposite. A lone tick is decoration.
    (rf"{_TICK}(?:(?=.{{0,300}}{_CROSS})|(?<={_CROSS}.{{0,300}}))", _YES),
    (_CROSS, _NO),
    (r"(?<![★☆])(?=(?:[★☆]{5}){1,2}(?![★☆]))★++☆++(?!★)", _rating),
    (r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]", " "),
    # Joiners shape Persian and Indic words. Elsewhere they, like the rest of these, are invisible.
    (r"(?<![\p{L}\p{M}])\u200d|(?![\u200c\u200d])[\p{Cf}\p{Variation_Selector}\p{Me}]", ""),
    # Control characters are commands to espeak. The blocks are arrows, box drawing and dingbats.
    (r"(?![→↑↓])[\p{Cc}\p{Cn}\p{Co}\p{Cs}\u2190-\u21ff\u2500-\u27bf•\ufffd]", " "),
    (r"(\p{Sc})[-−](?=\.?\d)", r"-\1"),
    (r"(\p{Sc}) ?\((\d[\d.,]*+)\)", r"-\1\2"),  # as accountants write it
    (f"[{_STAND_INS}]+", lambda found: found[0].translate(_SHOWN)),
    (_STAR, "*"),
    (_HASH, "#"),
    (_YES, "✓"),
    (_NO, "✗"),
)

RULES = _CHARACTERS + _TAGS + lines.RULES + _FORMULAS + _LINES + _EMPHASIS + _BRACKETS
RULES += _UNSPOKEN + SINGLE_SPACES


def clean(text: str) -> str:
    """The words, punctuation and meaningful signs of `text`, on one line with single spaces."""
    return rewrite(text, RULES)
