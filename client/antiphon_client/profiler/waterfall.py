"""Each call of a level as a bar of its stages, which opens into a waterfall."""

from html import escape

from antiphon_client import Profile
from antiphon_client.profiler.report import Level, Request
from antiphon_client.profiler.tables import STAGES, in_stage_order


def legend() -> str:
    keys = "".join(
        f'<span title="{escape(meaning)}"><i class="{name}"></i>{name}</span>'
        for name, meaning in STAGES.items()
    )
    return f'<p class="legend">{keys}<span><i class="first"></i>first output</span></p>'


def level_waterfalls(level: Level, *, opened: bool) -> str:
    scale_ms = max(request.total_ms for request in level.requests)
    calls = "".join(
        _call(number, request, scale_ms, opened and number == 1)
        for number, request in enumerate(level.requests, 1)
    )
    return (
        f'<details class="level"{" open" * opened}><summary>{escape(str(level.scenario))}, '
        f"{level.concurrency} at once</summary>{calls}</details>"
    )


def _call(number: int, request: Request, scale_ms: float, opened: bool) -> str:
    label = f"{number} {request.voice}"
    if request.profile is None or request.error:
        note = f'<b class="FAIL">{request.outcome}</b> {escape(request.error)}'
        return _row(label, f'<span class="note">{note}</span>', request.total_ms)
    profile = request.profile
    whole, steps = [], []
    at_ms = 0.0
    for name, time_ms in in_stage_order({s.name: s.total_ms for s in profile.stages}).items():
        bar = _bar(name if name in STAGES else "other", at_ms, time_ms, scale_ms, name)
        whole.append(bar)
        steps.append(_row(name, bar, time_ms))
        at_ms += time_ms
    if request.first_output_ms is not None:
        whole.append(_mark(request.first_output_ms, scale_ms))
    facts = [f"request {profile.request_id}", f"{request.audio_seconds:.1f} s of audio"]
    facts += [f"{name} {count}" for name, count in sorted(profile.counters.items())]
    facts += [f"a gap of {gap_ms:.0f} ms" for gap_ms in request.gaps_ms]
    return (
        f"<details{' open' * opened}><summary>{_row(label, ''.join(whole), request.total_ms)}"
        f'</summary><div class="steps">{"".join(steps)}{_segments(profile, scale_ms)}'
        f"<p>{escape(' · '.join(facts))}</p></div></details>"
    )


def _segments(profile: Profile, scale_ms: float) -> str:
    rows = []
    for trace in profile.segments:
        name, time_ms = f"segment {trace.segment}", trace.end_ms - trace.start_ms
        bars = _bar("segment", trace.start_ms, time_ms, scale_ms, name)
        if trace.HasField("first_output_ms"):
            bars += _mark(trace.first_output_ms, scale_ms)
        rows.append(_row(name, bars, time_ms))
    return "".join(rows)


def _row(label: str, bars: str, time_ms: float) -> str:
    return (
        f'<span class="row"><span>{escape(label)}</span><span class="track">{bars}</span>'
        f"<span>{time_ms:,.1f} ms</span></span>"
    )


def _bar(kind: str, start_ms: float, time_ms: float, scale_ms: float, name: str) -> str:
    place = f"left:{start_ms / scale_ms:.2%};width:{time_ms / scale_ms:.2%}"
    return f'<i class="{kind}" style="{place}" title="{escape(name)}: {time_ms:.1f} ms"></i>'


def _mark(at_ms: float, scale_ms: float) -> str:
    place = f"left:{at_ms / scale_ms:.2%}"
    return f'<i class="first" style="{place}" title="first output at {at_ms:.1f} ms"></i>'
