"""Renders the reports, with the same filters as the dashboard."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recommender.errors import counted

FILTERS: dict[str, Callable[..., str]] = {
    "count": "{:,}".format,
    "counted": counted,
    "percent": "{:.0%}".format,
    "fine_percent": lambda share: f"{100 * share:.3g}%",
    "time": "{:%d %b %Y, %H:%M} UTC".format,
}


def render(template: str, **values: Any) -> str:
    templates = Environment(loader=PackageLoader("recommender.evaluation"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= FILTERS
    return templates.get_template(template).render(values).strip()
