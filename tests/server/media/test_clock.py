"""Times follow the container's clock."""

import numpy as np
import pytest

from antiphon_server.errors import CallError
from antiphon_server.media.clock import Clock
from antiphon_server.media.readers.gaps import GapFiller
from antiphon_server.media.readers.source import Block
from tests.server.media.recordings import Track, hear, recording

FRAGMENTS = {"movflags": "delay_moov+empty_moov", "frag_duration": "200000"}
KINDS = [("matroska", "aac"), ("webm", "libopus"), ("mpegts", "mp2"), ("asf", "wmav2")]


def near(times_s):
    return pytest.approx(times_s, abs=0.1)


@pytest.mark.parametrize(("container", "codec"), KINDS)
@pytest.mark.parametrize("origin_s", [0, 5000])
async def test_a_late_start_and_gaps_count_from_the_first_picture(container, codec, origin_s):
    times_s = [2, 3.5, 60]
    track = Track(codec, [(origin_s + time_s, 0.5) for time_s in times_s])
    heard = await hear(recording(container, track, picture_s=origin_s))
    assert heard.onsets_s == near(times_s)
    assert not heard.notices


async def test_a_fragmented_mp4_keeps_its_times():
    track = Track("aac", [(2, 0.5), (9, 0.5)])
    data = recording("mp4", track, picture_s=0, live=True, options=FRAGMENTS)
    assert (await hear(data)).onsets_s == near([2, 9])


@pytest.mark.parametrize(("start_s", "expected_s"), [(5, 5), (900, 0)])
async def test_a_finished_file_of_sound_alone_may_start_a_little_late(start_s, expected_s):
    heard = await hear(recording("webm", Track("libopus", [(start_s, 0.5)])))
    assert heard.onsets_s == near([expected_s])


@pytest.mark.parametrize("container", ["webm", "ogg", "mpegts"])
@pytest.mark.parametrize("start_s", [7, 80_000])
async def test_a_capture_starts_at_zero_whatever_its_clock_says(container, start_s):
    heard = await hear(recording(container, Track("libopus", [(start_s, 1)]), live=True))
    assert (heard.onsets_s, heard.end_s, heard.notices) == (near([0]), near(1), [])


@pytest.mark.parametrize("container", ["webm", "ogg", "mpegts"])
async def test_joined_recordings_follow_one_another(container):
    data = recording(container, Track("libopus", [(0, 2)]), live=True)
    assert (await hear(data * 3)).end_s == near(6)


async def test_a_long_gap_costs_only_a_few_seconds_of_audio():
    heard = await hear(recording("webm", Track("libopus", [(0, 0.5), (3000, 0.5), (6000, 0.5)])))
    assert heard.onsets_s == near([0, 3000, 6000])
    assert len(heard.samples) < 8 * 16_000


async def test_a_jump_of_days_is_closed_with_a_notice():
    heard = await hear(recording("webm", Track("libopus", [(0, 0.5), (1e6, 0.5), (1e6 + 2, 0.5)])))
    assert heard.onsets_s == near([0, 2.5])
    assert ["jump ahead" in notice for notice in heard.notices] == [True]


@pytest.mark.parametrize(
    "errors_s", [[0, 0.12, -0.15, 0.05] * 25, [0] * 50 + [-30] + [0] * 49], ids=["jitter", "stray"]
)
def test_timestamps_that_are_only_unsteady_add_no_silence(errors_s):
    filler, block = GapFiller(100, pytest.fail), Block(np.ones((160, 1), np.float32), 8000)
    for number, error_s in enumerate(errors_s):
        [placed] = filler.place(block, 100 + number * 0.02 + error_s)
        assert placed is block


def test_the_gaps_that_a_call_remembers_are_bounded():
    clock = Clock()
    for number in range(1, 20_001):
        clock.skip(number * 10, 1)
    assert [clock.time_ms(at) for at in (5, 25, 200_005)] == [5, 27, 220_005]
    with pytest.raises(CallError, match="long gaps"):
        clock.skip(300_000, 1)
