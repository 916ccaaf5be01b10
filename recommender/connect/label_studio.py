"""Keeps a linked Label Studio project and its log in step, in both directions."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from recommender.connect import label_studio_setup as setup
from recommender.connect.link import Link, Links
from recommender.connect.planning import change_plan, learn_and_refill
from recommender.connect.progress import Progress, quietly
from recommender.connect.writing import Survey
from recommender.documents import FLAG, Document, Entry, Mark, Reply
from recommender.errors import RemoteError
from recommender.platforms.label_studio import messages
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.predictions import write_machine_labels
from recommender.platforms.label_studio.tasks import read_marks
from recommender.platforms.parsing import parse_value
from recommender.service import label_studio as routes
from recommender.service.auditing import draw_audit
from recommender.service.engine import Engine
from recommender.service.label_studio_reading import is_machine_label, learn, read_task, task_name
from recommender.service.skipping import Skipped
from recommender.store.database import now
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
        self._size, project = details.get("task_number") or 0, parse_value(messages.Project, details)
        self.log, self._config, self._targets = routes.open_project(engine, endpoint, project.key, project.label_config)
        routes.note_project(self.log, project)

    def reconcile(self) -> None:
        """Read the whole project, which makes up for every webhook that was missed."""
        self.survey("")

    def survey(self, signature: str) -> Survey:
        engine, log, pool = self._engine, self.log, self._engine.pool_of(self.log)
        annotations, tasks, survey, skipped = entry_keys(log), set(pool.standings()), Survey(), Skipped(log)
        seen = set[str]()
        with self._progress("Reading tasks", self._size) as advance:
            for page in self.api.pages():
                read = {}
                for value in page:
                    with skipped.trying(task_name(value["id"])):
                        task = parse_value(messages.ListedTask, value)
                        read[str(task.id)] = task, read_task(task, self._config)
                learn(engine, log, self._config, [one for _, one in read.values()], only_newer=True)
                standings = pool.register([Entry(key, one.document, ()) for key, (_, one) in read.items()])
                listed = (
                    (standings[key], _ours(task.predictions)) for key, (task, _) in read.items() if key in standings
                )
                pool.set({one.key: {"shown_at": None} for one, held in listed if not _agree(one, held)})
                for key in standings:
                    self._note(survey, standings[key], read[key][0], read[key][1].document, signature)
                annotations -= {str(annotation.id) for task, _ in read.values() for annotation in task.annotations}
                seen.update(read)
                advance(len(page))
        skipped.save(is_complete=True)
        # Pages shift when tasks come or go meanwhile, so what seems to be missing is asked for again.
        gone = [key for key in tasks - seen if not self.api.exists(f"tasks/{key}/annotations/")]
        lost = [key for key in annotations if not self.api.exists(f"annotations/{key}/")]
        documents_changed = gone and log.delete_documents(gone)
        entries_changed = lost and log.delete_entries(lost)
        if documents_changed or entries_changed:
            engine.learn_later(log)
        survey.in_use |= tasks - seen
        return survey

    def _note(
        self, survey: Survey, standing: Standing, task: messages.ListedTask, document: Document, signature: str
    ) -> None:
        ours, is_free = self._ours_among(task.annotations, standing, document)
        if ours:
            survey.written[standing.key] = marks = self._marks(ours[0].result, document)
            if (record := MachineLabels.of(standing.machine)) and record.marks != marks:
                self._record(standing.key, marks, ours[0])
            if not any(result.meta == {"text": [signature]} for result in ours[0].result):
                survey.outdated.add(standing.key)
        if not is_free:
            survey.occupied.add(standing.key)
        if task.draft_exists:
            survey.in_use.add(standing.key)

    def show(self, *, grace: timedelta = _GRACE) -> int:
        """Bring our predictions up to date. It resumes where it stopped. Returns how many tasks it changed."""
        pool, row = self._engine.pool_of(self.log), self.log.row()
        position, renew = row.position, not grace or now() - row.changed_at > _QUIET_MICROSECONDS
        due, changed = pool.unshown(position if renew else 0), 0
        # An expert must not see the machine's label as if it were settled, least of all in the audit.
        skipped = Skipped(self.log)
        for item in pool.entries([one.key for one in due if one.is_awaiting and one.machine]):
            with skipped.trying(task_name(item.key)):
                self.withdraw(item)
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
                changed += self._add(by_task, held, skipped)
                for key, prediction in by_task.items():
                    with skipped.trying(task_name(key)):
                        changed += self._replace(key, prediction, held.get(key, []), grace, renew=renew)
                pool.set({key: {"shown_at": position, "shown_flag": one.is_awaiting} for key, one in standings.items()})
                advance(len(standings))
        # That a prediction could be written does not show that its task can be read.
        skipped.save(only_errors=True)
        return changed

    def name_of(self, key: str) -> str:
        return task_name(key)

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]:
        results = write_machine_labels(self._config, item.document, replies, "")
        return self._marks([messages.Result.model_validate(one) for one in results], item.document)

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        pool = self._engine.pool_of(self.log)
        if (standing := pool.standings([item.key]).get(item.key)) is None or self.api.has_draft(item.key):
            return False
        ours, is_free = self._ours_among(self.api.annotations(item.key), standing, item.document)
        if is_free:
            # Recorded first, so that its webhook is known for ours.
            earlier = self._marks(ours[0].result, item.document) if ours else None
            record = MachineLabels(marks=self.as_written(item, replies), earlier=earlier)
            pool.set({item.key: {"machine": record.to_bytes()}})
            path = f"annotations/{ours[0].id}/" if ours else f"tasks/{item.key}/annotations/"
            results = write_machine_labels(self._config, item.document, replies, signature)
            stored = self.api.call("PATCH" if ours else "POST", path, {"result": results})
            self._record(item.key, record.marks, parse_value(messages.Annotation, stored))
        return is_free

    def withdraw(self, item: Entry) -> bool:
        """Deleting an annotation would delete a person's draft of a correction with it."""
        pool = self._engine.pool_of(self.log)
        if (standing := pool.standings([item.key]).get(item.key)) is None or self.api.has_draft(item.key):
            return False
        for annotation in self._ours_among(self.api.annotations(item.key), standing, item.document)[0]:
            self.api.call("DELETE", f"annotations/{annotation.id}/")
        pool.set({item.key: {"machine": None}})
        return True

    def _record(self, key: str, marks: list[Mark], annotation: messages.Annotation) -> None:
        record = MachineLabels(marks=marks, stamp=annotation.stamp)
        self._engine.pool_of(self.log).set({key: {"machine": record.to_bytes()}})

    def _ours_among(
        self, annotations: Sequence[messages.Annotation], standing: Standing, document: Document
    ) -> tuple[list[messages.Annotation], bool]:
        """A task's machine labels that nobody has edited, and whether it has no other annotation."""
        record = MachineLabels.of(standing.machine)
        ours = [
            one for one in annotations if record and is_machine_label(one, self._marks(one.result, document), record)
        ]
        return ours, all(one in ours or one.was_cancelled for one in annotations)

    def _marks(self, results: Sequence[messages.Result], document: Document) -> list[Mark]:
        return read_marks(results, document, self._config)[0]

    def _add(self, fresh: Mapping[str, Any], held: Mapping[str, object], skipped: Skipped) -> int:
        """Gives tasks their first prediction. Label Studio refuses all of a batch for one bad task."""
        path = f"projects/{self.api.project}/import/predictions"
        new = [one | {"task": int(key)} for key, one in fresh.items() if one and not held.get(key)]
        try:
            if new:
                self.api.call("POST", path, new)
        except RemoteError as error:
            if error.status != 400:
                raise
            for one in new:
                with skipped.trying(task_name(one["task"])):
                    self.api.call("POST", path, [one])
        return len(new)

    def _replace(
        self, key: str, fresh: Any, held: Sequence[messages.Prediction], grace: timedelta, *, renew: bool
    ) -> bool:
        """A prediction is changed in place, since an annotator may have it open. Without `renew`, only for its flag."""
        told: Callable[[Any], object] = (lambda result: result) if renew else _is_flagged
        ours, wanted, is_changed = sorted(held, key=lambda old: old.id), fresh or {"result": [], "score": 0}, False
        for old, successor in zip(ours, [*ours[1:], None], strict=False):
            if successor and successor.created_at and datetime.now(UTC) - successor.created_at >= grace:
                self.api.call("DELETE", f"predictions/{old.id}/")
            elif old.model_version != routes.TITLE_OF_BACKEND or told(old.result) != told(wanted["result"]):
                renewed = wanted | {"model_version": routes.TITLE_OF_BACKEND, "task": int(key)}
                self.api.call("PATCH", f"predictions/{old.id}/", renewed)
            else:
                continue
            is_changed = True
        return is_changed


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
        draw_audit(engine, project.log, is_ordered=plan.get("audit_share") is not None)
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
