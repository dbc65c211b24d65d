"""What the words around a homograph say about it, as the names of features."""

import re
from collections.abc import Iterator, Sequence

_TOKEN = re.compile(r"[^\W_]+(?:'[^\W_]+)*|[,.;:!?]|(?<!\s)-(?!\s)")
_PREFIX = re.compile(r"(?i)\b(?:re|pre|auto)-\Z")  # these leave a word's role as it is

_CLASSES = {
    "article": "a an the another every no",
    "owner": "my your his its our their whose",
    "pointer": "this these those",
    "amount": "any some all both each either several many much more most few less such other"
    " enough",
    "subject": "i we they",
    "single": "he she",
    "object": "me him us them myself yourself himself herself itself ourselves themselves"
    " everything anything something nothing everyone anyone someone everybody anybody somebody",
    "modal": "will would can could shall should may might must cannot can't won't wouldn't couldn't"
    " shouldn't mustn't i'll you'll we'll they'll he'll she'll it'll i'd you'd we'd they'd let's",
    "do": "do does did don't doesn't didn't",
    "be": "am is are was were be been being isn't aren't wasn't weren't i'm you're we're they're"
    " it's that's he's she's there's here's what's become becomes became remain remains remained"
    " stay stays seem seems seemed looks sounds feel feels get gets got getting",
    "have": "have has had having i've you've we've they've haven't hasn't hadn't",
    "preposition": "in on at by for from with without into onto about after before during through"
    " under over between among against within upon per via across around near toward towards until"
    " despite behind beyond along like",
    "particle": "up down out off back away together apart aloud again here there",
    "and": "and or but nor",
    "joiner": "if when while because although though unless once since so whether whenever",
    "who": "who which",
    "question": "what how why where whatever",
    "adverb": "not never always also often just now then still already even ever first next soon"
    " sometimes rather instead thus later further only therefore otherwise",
    "degree": "very too quite fairly pretty relatively extremely",
    "opener": "please kindly",
    "day": "today tomorrow yesterday tonight",
    "number": "zero one two three four five six seven eight nine ten eleven twelve thirteen"
    " fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy"
    " eighty ninety hundred thousand million billion",
    "adjective": "new old good bad great big small large little long short high low full free main"
    " own same last late early recent current final major minor second third best better poor"
    " strong quick slow easy hard wide heavy light daily monthly weekly yearly friendly safe clear"
    " whole entire common private public extra real right wrong open fresh general original future",
    "noun": "family supply assembly italy july business process address series news",
    "verb": "make makes made take takes took give gives gave keep keeps kept see saw seen send sent"
    " find found go goes went come comes came says said want wants need needs hold held set"
    " show shows check enter select choose try put bring buy pay sign told won"
    " add apply create remove delete cancel confirm accept ask provide receive include includes",
    "choosing": "say press tap click",
    "people": "people children men women police staff",
}
_CLASS = {word: name for name, words in _CLASSES.items() for word in words.split()}
_CLASS |= {
    word: word for word in ("to", "of", "as", "than", "that", "it", "you", "her", ",", "-", ":")
}
_CLASS |= dict.fromkeys(".;!?", "stop") | {"": "stop"}
_ENDINGS = re.compile(
    r"(?P<number>\d.*)|(?P<owner>.+'s)|(?P<adverb>..+ly)|(?P<ing>..+ing)|(?P<ed>..+ed)"
    r"|(?P<adjective>..+(?:al|ic|ive|ous|ful|less|[ai]ble|ary|ian|ish|est|ern|lar))"
    r"|(?P<noun>..+(?:ion|ment|ness|ity|[ae]nce|ship|ism|ure))|(?P<plural>..+[^su]s)|(?P<word>.*)"
)
_PAST = frozenset(
    {"yesterday", "ago", "last", "earlier", "already", "was", "were", "had", "did", "said", "went"}
    | {"took", "wrote", "sent", "came", "saw", "told", "made", "found", "thought", "recently"}
)
_HABIT = frozenset({"every", "always", "usually", "often", "daily", "now", "please", "tomorrow"})
_REACH = 8


class Clues:
    """For a word, with the text before and after it. Only `_REACH` tokens of each count."""

    def __init__(self, text_before: str, word: str, text_after: str) -> None:
        self.word = word
        before = _in_sentence(_TOKEN.findall(_PREFIX.sub("", text_before))[::-1][:_REACH])
        after = _in_sentence(_TOKEN.findall(text_after)[:_REACH])
        # In a title or a shout, capitals say nothing.
        near = [each for each in (*before, word, *after) if len(each) > 3]
        self._cased = len(near) < 2 or not all(each[0].isupper() for each in near)
        self._before = [each.lower() for each in before]
        self._after = [each.lower() for each in after]
        self._left = [*map(self._class, before), "stop", "stop"]
        self._right = [*map(self._class, after), "stop", "stop"]
        if 0 < len(before) < _REACH and self._left[len(before) - 1] == "name":
            self._left[len(before) - 1] = self._class(before[-1].lower())

    def grammar(self) -> Iterator[str]:
        """Those that tell a verb from a noun or an adjective, whatever the word."""
        left, right = self._left, self._right
        at = next(at for at, name in enumerate(left) if name != "adverb")
        head, above = left[at], left[min(at + 1, len(left) - 1)]
        yield from self._neighbours()
        yield f"head={head}"
        yield f"around={head}_{right[0]}"
        yield f"lefts={above}_{head}"
        yield f"rights={right[0]}_{right[1]}"
        yield f"left2={left[1]}"
        yield f"right2={right[1]}"
        yield f"two={''.join(self._before[at + 1 : at + 2])}_{head}"
        if head in ("stop", ",", ":", "and"):  # a command, or else a subject whose verb follows
            ahead = next(name for name in right if name not in _IN_A_NOUN_PHRASE)
            yield f"opens={head}_{ahead}"
            yield f"opens={head}_{right[0]}_{right[1]}"
            yield f"finite={head}_{not _FINITE.isdisjoint(right)}"
        else:
            yield f"phrase={next(name for name in left if name not in _IN_A_NOUN_PHRASE)}_{head}"
        if head in ("and", ","):
            yield f"joins={next(name for name in left[at + 1 :] if name in _GOVERNING)}"

    def meaning(self) -> Iterator[str]:
        """Those whose weight differs from word to word."""
        yield from self._neighbours()
        yield f"head={next(name for name in self._left if name != 'adverb')}"
        near = [*self._before, *self._after]
        yield from {f"near={word.removesuffix('s')}" for word in near if word not in _CLASS}
        yield f"past={not _PAST.isdisjoint(near) or 'ed' in self._left + self._right}"
        yield f"habit={not _HABIT.isdisjoint(near)}"
        for name in {"have", "be", "modal", "do", "to", "opener", "choosing"}.intersection(
            self._left[:4]
        ):
            yield f"follows={name}"

    def _neighbours(self) -> Iterator[str]:
        yield "always"
        yield f"before={''.join(self._before[:1])}"
        yield f"after={''.join(self._after[:1])}"
        yield f"left={self._left[0]}"
        yield f"right={self._right[0]}"
        if self._before and self._cased:
            yield f"capital={self.word[0].isupper()}"

    def _class(self, token: str) -> str:
        if name := _CLASS.get(token.lower()):
            return name
        found = _ENDINGS.fullmatch(token.lower())
        assert found and found.lastgroup
        is_name = self._cased and token[0].isupper() and found.lastgroup not in ("owner", "adverb")
        return "name" if is_name else found.lastgroup


_IN_A_NOUN_PHRASE = frozenset({"word", "noun", "plural", "name", "adjective", "number", "-"})
_FINITE = frozenset({"be", "have", "modal", "ed"})
_GOVERNING = frozenset(
    {"to", "modal", "opener", "do", "preposition", "of", "be", "subject", "choosing", "stop"}
)


def _in_sentence(side: Sequence[str]) -> Sequence[str]:
    return side[: next((at for at, token in enumerate(side) if token in ".;!?"), len(side))]
