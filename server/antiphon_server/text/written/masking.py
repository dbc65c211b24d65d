"""Which digits may be one dictated string.

Writing joins digits only on good evidence. Hiding must err the other way, so it follows a
**chain**: spans with no more between them than people say while they dictate, or take dictation.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from antiphon_server.text.written.lexicon import HESITATIONS, listed
from antiphon_server.text.written.spans import Kind, Span
from antiphon_server.text.written.tokens import Tokens

FEWEST_HIDDEN = 3

_MOST_LINKS = 6

HOMOPHONES = listed("won to too for fore ate")
"""Inside a string, these are misheard digits."""

_LINKS = (
    HESITATIONS
    | HOMOPHONES
    | listed(
        "and then next followed by dash hyphen dot point slash space it's it is that's that the "
        "another last rest digit digits are sorry no wait mean think actually let let's me see "
        "hold hang on just one sec second moment okay ok yes yeah yep right alright all sure mhm "
        "mmhmm huh go ahead got thanks thank you et und og"
    )
)


@dataclass
class Chain:
    spans: list[Span]

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def end(self) -> int:
        return self.spans[-1].end

    @property
    def digits(self) -> int:
        return sum(span.digits for span in self.spans)

    @property
    def is_string(self) -> bool:
        """A doubtful time or date is believed, unless bare digits stand with it."""
        has_bare = any(span.kind is Kind.DIGITS for span in self.spans)
        return has_bare and self.digits >= FEWEST_HIDDEN

    def reaches(self, tokens: Tokens, index: int) -> bool:
        """Whether digits at that token would be more of it."""
        return index - self.end <= _MOST_LINKS and all(
            token.word in _LINKS or token.is_letter for token in tokens.all[self.end : index]
        )


def chains(tokens: Tokens, spans: Iterable[Span]) -> list[Chain]:
    found: list[Chain] = []
    for span in spans:
        if not span.may_be_dictated:
            continue
        if found and found[-1].reaches(tokens, span.start):
            found[-1].spans.append(span)
        else:
            found.append(Chain([span]))
    return found
