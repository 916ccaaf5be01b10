"""Keeps a linked Label Studio project and its log in step, in both directions."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from recommender.connect import label_studio_setup as setup
from recommender.connect.link import Link, Links
from recommender.connect.planning import change_plan, learn_and_refill, plan_audit
from recommender.connect.progress import Progress, quietly
from recommender.documents import FLAG, Entry, Mark, Reply
from recommender.errors import RemoteError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.predictions import write_machine_labels
from recommender.platforms.label_studio.tasks import read_document, read_marks
from recommender.service import label_studio as routes
from recommender.service.engine import Engine
from recommender.store.database import in_parts, now
from recommender.store.directory import entry_keys, logs_where
from recommender.store.log import Endpoint, Log
from recommender.store.pool import MachineLabels, Standing

_CHUNK = 100
# An annotator may have a superseded prediction open, and Label Studio refuses a submit whose prediction is gone.
_GRACE = timedelta(hours=1)
# Label Studio on SQLite fails a request that meets another's write, so bulk changes wait until nobody annotates.
_QUIET_MICROSECONDS = 600 * 10**6


class LabelStudioProject:
    def __init__(self, engine: Engine, endpoint: Endpoint, link: Link, progress: Progress = quietly) -> None:
        self._engine, self._progress = engine, progress
        self.api = LabelStudioApi(link.url, link.secret, link.project)
        details = self.api.details()
        self._size, project = details.get("task_number") or 0, messages.read_value(messages.Project, details)
        self.log, self._config, self._targets = routes.open_project(engine, endpoint, project.key, project.label_config)
        routes.note_project(self.log, project)
        # Tasks with an annotation that is not ours, whether or not it was learnt. Reconciling finds them.
        self.occupied: set[str] = set()

    def reconcile(self) -> None:
        """Read the whole project, which makes up for every webhook that was missed."""
        engine, log, pool = self._engine, self.log, self._engine.pool_of(self.log)
        annotations, tasks = entry_keys(log), set(pool.standings())
        with self._progress("Reading tasks", self._size) as advance:
            for page in self.api.pages():
                documents = [read_document(task, self._config) for task in page]
                usable = [task for task, one in zip(page, documents, strict=True) if any(one.texts.values())]
                routes.learn(engine, log, self._config, routes.annotations_in(usable), only_newer=True)
                standings = pool.register([Entry(document.key, document, ()) for document in documents])
                listed = ((standings.get(str(task.id)), _ours(task.predictions)) for task in page)
                pool.set({one.key: {"shown_at": None} for one, held in listed if one and not _agree(one, held)})
                annotations -= {str(annotation.id) for task in page for annotation in task.annotations}
                tasks -= standings.keys()
                annotated = (str(task.id) for task in page if any(not one.was_cancelled for one in task.annotations))
                self.occupied |= {key for key in annotated if key in standings and not standings[key].machine}
                advance(len(page))
        # Pages shift when tasks come or go meanwhile, so what seems to be missing is asked for again.
        gone = [key for key in tasks if not self.api.exists(f"tasks/{key}/annotations/")]
        lost = [key for key in annotations if not self.api.exists(f"annotations/{key}/")]
        documents_changed = gone and log.delete_documents(gone)
        entries_changed = lost and log.delete_entries(lost)
        if documents_changed or entries_changed:
            engine.learn_later(log)

    def show(self, *, grace: timedelta = _GRACE) -> int:
        """Bring our predictions up to date. It resumes where it stopped. Returns how many tasks it changed."""
        pool, row = self._engine.pool_of(self.log), self.log.row()
        position, renew = row.position, not grace or now() - row.changed_at > _QUIET_MICROSECONDS
        due, changed = pool.unshown(position if renew else 0), 0
        # An expert must not see the machine's label as if it were settled, least of all in the audit.
        self._withdraw({one.key: one for one in due if one.is_awaiting})
        held: defaultdict[str, list[messages.Prediction]] = defaultdict(list)
        asked = [{"project": self.api.project}] if len(due) > _CHUNK // 5 else [{"task": one.key} for one in due]
        for prediction in (one for where in asked for one in _ours(self.api.predictions(**where))):
            held[str(prediction.task)].append(prediction)
        with self._progress("Predicting", len(due)) as advance:
            for start in range(0, len(due), _CHUNK):
                standings = pool.standings([one.key for one in due[start : start + _CHUNK]])
                documents = [entry.document for entry in pool.entries([*standings])]
                fresh = routes.predictions(
                    self._engine, self.log, self._config, self._targets, documents, standings, math.inf
                )
                by_task = {document.key: one for document, one in zip(documents, fresh, strict=True)}
                changed += self._replace(by_task, held, grace, renew=renew)
                pool.set({key: {"shown_at": position, "shown_flag": one.is_awaiting} for key, one in standings.items()})
                advance(len(standings))
        return changed

    def write(self, labelled: Iterator[tuple[Entry, Mapping[str, Reply]]], keys: Sequence[str], note: str) -> int:
        """Write machine labels, and withdraw our earlier ones elsewhere. A task that a person has touched is left."""
        pool, written = self._engine.pool_of(self.log), 0
        standings = pool.standings()
        with self._progress("Writing", len(keys)) as advance:
            for entry, replies in labelled:
                key, results = entry.document.key, write_machine_labels(self._config, entry.document, replies, note)
                ours, is_free = self._ours_on(standings[key], entry)
                if is_free and replies:
                    marks = self._marks([messages.Result.model_validate(one) for one in results], entry)
                    # Recorded first, so that its webhook is known for ours.
                    earlier = MachineLabels.of(standings[key])
                    record = MachineLabels(marks=marks, earlier=earlier.marks if earlier and ours else None)
                    pool.set({key: {"machine": record.model_dump_json().encode()}})
                    path = f"annotations/{ours[0]}/" if ours else f"tasks/{key}/annotations/"
                    self.api.call("PATCH" if ours else "POST", path, {"result": results})
                    written += 1
                advance(1)
        self._withdraw({key: standings[key] for key in standings.keys() - set(keys)})
        return written

    def _withdraw(self, standings: Mapping[str, Standing]) -> None:
        pool = self._engine.pool_of(self.log)
        for entry in pool.entries([key for key, one in standings.items() if one.machine]):
            for annotation in self._ours_on(standings[entry.key], entry)[0]:
                self.api.call("DELETE", f"annotations/{annotation}/")
            pool.set({entry.key: {"machine": None}})

    def _ours_on(self, standing: Standing, entry: Entry) -> tuple[list[int], bool]:
        """The ids of the machine labels on a task that nobody has edited, and whether it has no other annotation."""
        annotations, record = self.api.annotations(standing.key), MachineLabels.of(standing)
        untimed = (one for one in annotations if one.lead_time is None)
        ours = [one.id for one in untimed if record and record.is_same(self._marks(one.result, entry))]
        return ours, all(one.id in ours or one.was_cancelled for one in annotations)

    def _marks(self, results: Sequence[messages.Result], entry: Entry) -> list[Mark]:
        return read_marks(results, entry.document, self._config)[0]

    def _replace(
        self, fresh: Mapping[str, Any], held: Mapping[str, list[messages.Prediction]], grace: timedelta, *, renew: bool
    ) -> int:
        """A prediction is changed in place, since an annotator may have it open. Without `renew`, only for its flag."""
        told: Callable[[Any], object] = (lambda result: result) if renew else _is_flagged
        new, changed = [one | {"task": int(key)} for key, one in fresh.items() if one and not held.get(key)], set()
        for part in in_parts(new):
            self.api.call("POST", f"projects/{self.api.project}/import/predictions", part)
        for key, one in fresh.items():
            ours, wanted = sorted(held.get(key, ()), key=lambda old: old.id), one or {"result": [], "score": 0}
            for old, successor in zip(ours, [*ours[1:], None], strict=False):
                if successor and successor.created_at and datetime.now(UTC) - successor.created_at >= grace:
                    self.api.call("DELETE", f"predictions/{old.id}/")
                elif old.model_version != routes.TITLE_OF_BACKEND or told(old.result) != told(wanted["result"]):
                    renewed = wanted | {"model_version": routes.TITLE_OF_BACKEND, "task": int(key)}
                    self.api.call("PATCH", f"predictions/{old.id}/", renewed)
                else:
                    continue
                changed.add(key)
        return len(new) + len(changed)


def connect(
    engine: Engine,
    links: Links,
    endpoint: Endpoint,
    link: Link,
    *,
    backend_url: str,
    plan: Mapping[str, Any],
    approve: Callable[[str], bool],
    progress: Progress = quietly,
) -> Iterator[str]:
    """Yields what it changes. `approve` is shown a change to the labelling config, and may refuse it."""
    links.check(link)
    api = LabelStudioApi(link.url, link.secret, link.project)
    xml = api.details()["label_config"]
    if (wanted := setup.with_our_controls(xml)) != xml:
        if not approve(setup.difference(xml, wanted)):
            raise RemoteError("Nothing was changed. The queue needs the flag in the labelling config.")
        api.call("PATCH", f"projects/{link.project}/", {"label_config": wanted})
        yield "Added the flag and the explanation to the labelling config."
    yield from setup.register(api, backend_url)
    project = LabelStudioProject(engine, endpoint, link, progress)
    named = plan.get("experts") or engine.settings_of(project.log).experts
    experts = setup.user_ids(api, named) if named else None
    project.log = change_plan(engine, project.log, {**plan, "experts": experts})
    # The backend now points here, so another recommender must stop tending this project.
    same = {"workspace": endpoint.workspace, "platform": endpoint.platform, "project": project.log.project}
    for other in logs_where(engine.database, **same):
        if other.is_linked and other.id != project.log.id:
            other.set(link=None)
    with engine.database.waiting_for(upkeep_name(project.log)):
        project.log, before = links.save(project.log, link), project.log.row().position
        project.reconcile()
        project.log = plan_audit(engine, project.log)
        if count := project.log.row().position - before:
            yield f"Imported {count:,} annotations."
        if flagged := learn_and_refill(engine, project.log, progress):
            yield f"Sent {flagged:,} tasks to the expert queue."
        if shown := project.show(grace=timedelta(0)):
            yield f"Predicted {shown:,} tasks."
    yield from setup.add_tabs(api)


def upkeep_name(log: Log) -> str:
    return f"upkeep {log.id}"


def _ours(predictions: Sequence[messages.Prediction]) -> list[messages.Prediction]:
    return [one for one in predictions if (one.model_version or "").startswith((routes.TITLE_OF_BACKEND, "araida-"))]


def _is_flagged(result: Any) -> bool:
    return FLAG in json.dumps(result)


def _agree(standing: Standing, held: Sequence[messages.Prediction]) -> bool:
    """A task with nothing to suggest has no prediction."""
    flags = [_is_flagged(one.result) for one in held]
    return flags == [standing.is_awaiting] or (not flags and standing.labelled and not standing.is_awaiting)
