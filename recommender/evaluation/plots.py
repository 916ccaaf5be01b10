"""The geometry of a line chart. The templates draw it as inline SVG, so a page needs no script and no other file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN = 560, 280, 52, 44, 14
_MOST_POINTS = 120

Point = tuple[float, float]


@dataclass(frozen=True)
class Plot:
    """`lines` and the ticks are in pixels. `ends` holds each line's last value, for those who cannot see the chart."""

    title: str
    x_name: str
    lines: dict[str, list[Point]]
    ends: dict[str, float]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plot(title: str, x_name: str, series: Mapping[str, Sequence[Point]], *, unit: str = "") -> Plot | None:
    """None if there is nothing to draw. An axis of percentages starts near the lowest value, and any other at zero."""
    series = {name: thinned(points) for name, points in series.items() if points}
    if not series:
        return None
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    x_ticks, y_ticks = _ticks(0, max(xs)), _ticks(min(ys) if unit else 0, max(ys))

    def x_at(x: float) -> float:
        return round(LEFT + (WIDTH - LEFT - 2 * MARGIN) * x / x_ticks[-1], 1)

    def y_at(y: float) -> float:
        return round(MARGIN + (HEIGHT - BOTTOM - MARGIN) * (y_ticks[-1] - y) / (y_ticks[-1] - y_ticks[0]), 1)

    return Plot(
        title,
        x_name,
        {name: [(x_at(x), y_at(y)) for x, y in points] for name, points in series.items()},
        {name: round(points[-1][1], 1) for name, points in series.items()},
        [(x_at(x), f"{x:,g}") for x in x_ticks],
        [(y_at(y), f"{y:,g}{unit}") for y in y_ticks],
    )


def thinned(points: Sequence[Point]) -> list[Point]:
    return list(points[:: -(len(points) // _MOST_POINTS + 1)])[::-1]


def _ticks(low: float, high: float) -> list[float]:
    rough = max(high - low, 4) / 5
    step = next(one for factor in (1, 2, 5, 10) if (one := factor * 10 ** math.floor(math.log10(rough))) >= rough)
    last = max(math.ceil(high / step), 1)
    return [step * number for number in range(min(math.floor(low / step), last - 1), last + 1)]
