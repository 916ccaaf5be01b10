"""The tabs of the Data Manager. Each lists the tasks that the dashboard counts under the same name."""

import json
from collections.abc import Iterator
from typing import Any

from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.control import Control
from recommender.platforms.label_studio.predictions import AUDIT_ID
from recommender.platforms.label_studio.recording import MACHINE_NOTE
from recommender.projects.reporting import AUDIT_VIEW, MACHINE_VIEW, OTHERS_VIEW, QUEUE_VIEW

# Label Studio's own columns come first, and would push the task's text off the screen.
_COLUMNS = (
    "inner_id completed_at cancelled_annotations total_predictions annotations_results annotations_ids "
    "predictions_score predictions_results predictions_model_versions file_upload storage_filename created_at "
    "updated_at updated_by avg_lead_time draft_exists"
)
_HIDDEN = {"explore": [f"tasks:{name}" for name in _COLUMNS.split()], "labeling": []}


def add_tabs(api: LabelStudioApi, flag: Control) -> Iterator[str]:
    """Add the tabs that are missing, and mend those whose filters are not ours. Yield a sentence for each change."""
    held = {one["data"].get("title"): one for one in api.listed("dm/views")}
    if not held:
        # Label Studio shows its own tab of all tasks only while there is no other.
        api.call("POST", "dm/views/", {"project": api.project, "data": {"title": "All tasks"}})
    for title, items in _filters(flag).items():
        filters = {"conjunction": "and", "items": items}
        wanted = {"title": title, "ordering": ["tasks:predictions_score"], "filters": filters}
        if (tab := held.get(title)) is None:
            api.call("POST", "dm/views/", {"project": api.project, "data": wanted | {"hiddenColumns": _HIDDEN}})
            yield f"Added the tab {title}."
        elif _essence(tab["data"]) != _essence(wanted):
            api.call("PATCH", f"dm/views/{tab['id']}/", {"project": api.project, "data": tab["data"] | wanted})
            yield f"Put the tab {title} right."


def tab_addresses(api: LabelStudioApi) -> dict[str, str]:
    """Return the address of each of our tabs, from the project's own on."""
    ours = QUEUE_VIEW, AUDIT_VIEW, OTHERS_VIEW, MACHINE_VIEW
    found = ((one["data"].get("title"), one["id"]) for one in api.listed("dm/views"))
    return {title: f"{api.url}/projects/{api.project}/data?tab={number}" for title, number in found if title in ours}


def _filters(flag: Control) -> dict[str, list[dict[str, Any]]]:
    # These search the results' JSON. A text that is quoted there has its quotation marks escaped, and cannot match.
    flagged, audited = json.dumps([flag.labels[0].value]), f'"id": "{AUDIT_ID}"'
    return {
        QUEUE_VIEW: [_item("predictions_results", "contains", flagged)],
        AUDIT_VIEW: [_item("predictions_results", "contains", audited)],
        OTHERS_VIEW: [_item("predictions_results", "not_contains", flagged)],
        MACHINE_VIEW: [
            _item("annotations_results", "contains", f'["{MACHINE_NOTE}'),
            _item("total_annotations", "equal", 1),
        ],
    }


def _item(column: str, operator: str, value: str | int) -> dict[str, Any]:
    kind = "String" if isinstance(value, str) else "Number"
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _essence(tab: dict[str, Any]) -> object:
    items = (tab.get("filters") or {}).get("items") or []
    return tab.get("ordering"), [(one.get("filter"), one.get("operator"), one.get("value")) for one in items]
