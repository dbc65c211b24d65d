"""Which of a call's speakers are the known ones. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from antiphon_server.calls.speakers.grouping import Rule, Voice, group

_LIKENESS = {False: 0.86, True: 0.95}
"""By `Voice.narrowband`: on a telephone, everybody sounds more alike."""

_MARGIN_S = 0.04
"""Over a speaker's seconds, it is added to that, as a letter does less harm than a wrong name."""

_SLACK = 0.08
"""How far below that one stretch of a known speaker's speech may fall by chance."""

_TWO_PEOPLE = Rule(likeness=0.8, evidence=0.1)


def names_of(speakers: Mapping[int, Voice], known: Mapping[str, Voice]) -> dict[int, str]:
    """On each channel, a name goes to the one speaker who is most like it, if like enough."""
    matches = [
        (
            voice.likeness(sample) - _LIKENESS[voice.narrowband] - _MARGIN_S / voice.seconds,
            label,
            name,
        )
        for label, voice in speakers.items()
        for name, sample in known.items()
    ]
    names, taken = dict[int, str](), set()
    for lead, label, name in sorted(matches, reverse=True):
        place = name, speakers[label].channel
        if lead >= 0 and label not in names and place not in taken:
            names[label] = name
            taken.add(place)
    return names


def may_be(speech: Voice, sample: Voice) -> bool:
    """A stranger joins somebody else's group if they say little, or the count is too low. So each
    stretch of speech must pass this by itself, before it gets its group's name."""
    return speech.likeness(sample) >= _LIKENESS[speech.narrowband] - _SLACK


def holds_two_people(recording: Sequence[Voice]) -> bool:
    return len(group(recording, _TWO_PEOPLE, 2)) > 1


def confusable(known: Mapping[str, Voice]) -> Iterator[str]:
    for (first, one), (second, other) in combinations(enumerate(known.values()), 2):
        if one.likeness(other) >= _LIKENESS[one.narrowband] + _SLACK / 2:
            yield (
                f"speakers.known[{first}] and [{second}] sound like one person, so either name may "
                "be given; check the recordings"
            )


def on_other_lines(speakers: Mapping[int, Voice], known: Mapping[str, Voice]) -> Iterator[str]:
    """A notice for each recording that the encoder will hardly match, whoever is in it."""
    lines = {voice.narrowband for voice in speakers.values()}
    for index, sample in enumerate(known.values()):
        if lines and sample.narrowband not in lines:
            yield (
                f"only one of speakers.known[{index}] and the call is telephone audio, so that "
                "person may not be named; use a recording from the same kind of line"
            )
