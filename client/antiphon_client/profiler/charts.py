"""Line charts as inline SVG, so that the page needs no script and no network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 480, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 14, 10, 40
# The Okabe-Ito palette, which stays distinct with colour blindness, less its yellow and black.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
# Above this many points, markers would hide the line.
_MARKED_POINTS = 20


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    colour: int
    dashed: bool = False


def line_chart(
    title: str, x_label: str, series: Sequence[Series], x_ticks: Sequence[float] = ()
) -> str:
    series = [line for line in series if line.points]
    if not series:
        return ""
    x_ticks = x_ticks or _ticks(max(x for line in series for x, _ in line.points))
    y_ticks = _ticks(max(y for line in series for _, y in line.points))

    def across(x: float) -> float:
        return round(_LEFT + x / x_ticks[-1] * (_WIDTH - _LEFT - _RIGHT), 1)

    def down(y: float) -> float:
        return round(_HEIGHT - _BOTTOM - y / y_ticks[-1] * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts = [
        f'<path class="grid" d="M{_LEFT} {down(y)}H{_WIDTH - _RIGHT}"/>'
        f'<text x="{_LEFT - 6}" y="{down(y) + 4}" text-anchor="end">{y:,g}</text>'
        for y in y_ticks
    ]
    parts += [f'<text x="{across(x)}" y="{down(0) + 16}">{x:g}</text>' for x in x_ticks]
    parts.append(f'<text x="{across(x_ticks[-1] / 2)}" y="{_HEIGHT - 6}">{escape(x_label)}</text>')
    legend = []
    for line in series:
        colour = _COLOURS[line.colour % len(_COLOURS)]
        stroke = "dashed" if line.dashed else "solid"
        points = " ".join(f"{across(x)},{down(y)}" for x, y in line.points)
        parts.append(f'<polyline class="{stroke}" stroke="{colour}" points="{points}"/>')
        if len(line.points) <= _MARKED_POINTS:
            parts += [
                f'<circle cx="{across(x)}" cy="{down(y)}" r="3" fill="{colour}">'
                f"<title>{escape(line.name)}: {y:,.1f}</title></circle>"
                for x, y in line.points
            ]
        key = f'<i class="line" style="border-top:2px {stroke} {colour}"></i>'
        legend.append(f"<span>{key}{escape(line.name)}</span>")
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}" '
        f'text-anchor="middle">{"".join(parts)}</svg>'
        f'<p class="legend">{"".join(legend)}</p></figure>'
    )


def _ticks(top: float) -> list[float]:
    """Round numbers from 0 that reach `top` in at most five steps."""
    top = top or 1
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= top)
    return [step * number for number in range(math.ceil(top / step) + 1)]
