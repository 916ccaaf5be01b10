"""Draws line charts as images that lie inside a page, so that the page needs no script and no other file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import pygal
from pygal.style import Style

from recommender.projects.history import Point, thinned


@dataclass(frozen=True)
class Chart:
    """A drawn chart. `image` is a data URI. `ends` holds each line's last value, for those who cannot see the image."""

    title: str
    image: str
    ends: dict[str, float]


def line_chart(title: str, x_name: str, series: Mapping[str, Sequence[Point]], *, unit: str = "") -> Chart | None:
    """Return a chart with a line for each series, or None if there is nothing to draw."""
    if not (series := {name: thinned(points) for name, points in series.items() if points}):
        return None
    chart = pygal.XY(
        width=560,
        height=280,
        margin=8,
        x_title=x_name,
        show_legend=False,
        include_x_axis=not unit,
        max_scale=6,
        value_formatter=lambda value: f"{value:,g}{unit}",
        x_value_formatter="{:,g}".format,
        css=[f"inline:{_style()}"],
        style=Style(font_family="sans-serif", label_font_size=12, major_label_font_size=12, title_font_size=12),
        js=[],
        no_prefix=True,
    )
    for name, points in series.items():
        chart.add(name, points, show_dots=len(points) < 13, dots_size=3.5)
    return Chart(title, chart.render_data_uri(), {name: round(points[-1][1], 1) for name, points in series.items()})


@cache
def _style() -> str:
    return (files("recommender.evaluation") / "templates/chart.css").read_text(encoding="utf-8")
