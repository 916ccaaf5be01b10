"""Keeps a connected Label Studio project and its log in step, in both directions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from recommender.domain.documents import FLAG, Document, Entry, Mark, Reply
from recommender.domain.progress import Progress
from recommender.errors import ConfigError, RemoteError, shorten
from recommender.platforms.label_studio import messages, setup
from recommender.platforms.label_studio.api import LabelStudioApi
from recommender.platforms.label_studio.flag_controls import difference, with_our_controls
from recommender.platforms.label_studio.predictions import (
    AUDIT_ID,
    FLAG_ID,
    TITLE_OF_BACKEND,
    write_machine_labels,
    write_prediction,
)
from recommender.platforms.label_studio.recording import (
    MACHINE_NOTE,
    is_machine_label,
    items_of,
    notes_of,
    read_task,
    record_config,
    record_details,
    record_tasks,
    task_name,
)
from recommender.platforms.label_studio.reopening import changes_to
from recommender.platforms.label_studio.tabs import add_tabs, tab_addresses
from recommender.platforms.label_studio.tasks import read_marks
from recommender.platforms.parsing import parse_value
from recommender.projects.connection import Connection, Survey
from recommender.projects.links import Link
from recommender.projects.project import Project
from recommender.projects.skipping import Skipped
from recommender.store.database import now
from recommender.store.directory import entry_keys, logs_where
from recommender.store.notes import PLATFORM_DOCUMENTS, USER_NAMES, VIEWS, noting_errors
from recommender.store.pool import DocumentState, MachineLabels

_CHUNK = 100
# An annotator may have a superseded prediction open, and Label Studio refuses a submit whose prediction is gone.
_GRACE = timedelta(hours=1)
# Label Studio on SQLite fails a request that meets another's write, so bulk changes wait until nobody annotates.
_QUIET_MICROSECONDS = 600 * 10**6


class LabelStudioConnection(Connection):
    def __init__(self, project: Project, link: Link, progress: Progress) -> None:
        self._project, self._progress = project, progress
        self.api = LabelStudioApi(link.url, link.secret, link.project)
        self._read_details()

    def _read_details(self) -> None:
        self._details = parse_value(messages.ProjectDetails, self.api.details())
        if self._details.key != self._project.log.project:
            raise ConfigError("Label Studio now has another project under this number. Connect that one anew.")
        with noting_errors(self._project.log):
            self._config, self._targets = record_config(self._project, self._details.label_config)
        record_details(self._project, self._details)
        PLATFORM_DOCUMENTS.update(self._project.log, self._details.task_number or 0)

    def config_change(self, *, renew: bool) -> str:
        xml = self._details.label_config
        return difference(xml, with_our_controls(xml, renew=renew))

    def set_up(self, backend_url: str, *, renew: bool) -> Iterator[str]:
        log, xml = self._project.log, self._details.label_config
        if (wanted := with_our_controls(xml, renew=renew)) != xml:
            self.api.call("PATCH", f"projects/{self.api.project}/", {"label_config": wanted})
            self._read_details()
            self._project.pool.set({key: {"shown_at": None} for key in self._project.pool.states()})
            yield "Added the flag and the reason to the labelling config."
        yield from setup.register(self.api, backend_url)
        # A project has one backend, so another recommender must stop syncing it.
        same = {"workspace": log.endpoint.workspace, "platform": log.endpoint.platform, "project": log.project}
        for other in logs_where(log.database, **same):
            if other.is_connected and other.id != log.id:
                other.set(link=None)

    def add_queue_views(self) -> Iterator[str]:
        if self._config.flag:
            yield from add_tabs(self.api, self._config.flag)
        VIEWS.update(self._project.log, tab_addresses(self.api))

    def user_ids(self, names: Sequence[str]) -> list[str]:
        users = {name.casefold(): number for number, email in self._users().items() for name in (number, email)}
        if unknown := [name for name in names if name.casefold() not in users]:
            raise ConfigError(
                f"Label Studio has no user {shorten(unknown[0])!r}. Give an email address or a user's number."
            )
        return [users[name.casefold()] for name in names]

    def _users(self) -> dict[str, str]:
        USER_NAMES.update(self._project.log, users := self.api.users())
        return users

    def sign(self, max_error: float, as_user: str, *, to_write: bool) -> str:
        return f"{MACHINE_NOTE} At most {max_error:.1%} of such items are wrong."

    def reconcile(self) -> None:
        self.survey("")
        self._users()
        VIEWS.update(self._project.log, tab_addresses(self.api))

    def survey(self, signature: str) -> Survey:
        project, log, pool = self._project, self._project.log, self._project.pool
        annotations, tasks, survey, skipped = entry_keys(log), set(pool.states()), Survey(), Skipped(log)
        seen = set[str]()
        with self._progress("Reading tasks", self._details.task_number or 0) as advance:
            for page in self.api.pages():
                read = {}
                for value in page:
                    with skipped.trying(task_name(value["id"])):
                        task = parse_value(messages.ListedTask, value)
                        read[str(task.id)] = task, read_task(task, self._config)
                record_tasks(project, [one for _, one in read.values()], only_newer=True)
                states = pool.register(*items_of(one for _, one in read.values()))
                pool.set({key: {"shown_at": None} for key, one in states.items() if not _shows(read[key][0], one)})
                # A task that is not as it should be is looked at again, as if it had just been annotated.
                astray = (key for key, one in states.items() if changes_to(read[key][0], one))
                pool.set({key: {"shown_revision": -1} for key in astray})
                for key in states:
                    self._note(survey, states[key], read[key][0], read[key][1].document, signature)
                annotations -= {str(annotation.id) for task, _ in read.values() for annotation in task.annotations}
                seen.update(read)
                advance(len(page))
        skipped.save(is_complete=True)
        # Pages shift when tasks come or go meanwhile, so what seems to be missing is asked for again.
        gone = [key for key in tasks - seen if not self.api.exists(f"tasks/{key}/annotations/")]
        lost = [key for key in annotations if not self.api.exists(f"annotations/{key}/")]
        project.delete(documents=gone, entries=lost)
        survey.in_use |= tasks - seen
        return survey

    def _note(
        self, survey: Survey, state: DocumentState, task: messages.ListedTask, document: Document, signature: str
    ) -> None:
        ours, is_free = self._ours_among(task.annotations, state, document)
        if ours:
            survey.written[state.key] = marks = self._marks(ours[0].result, document)
            if (record := MachineLabels.of(state.machine)) and record.marks != marks:
                self._record(state.key, marks, ours[0])
            if signature not in notes_of(ours[0]):
                survey.outdated.add(state.key)
        if not is_free:
            survey.occupied.add(state.key)
        if task.draft_exists:
            survey.in_use.add(state.key)

    def show(self, *, at_once: bool = False) -> int:
        grace = timedelta(0) if at_once else _GRACE
        pool, row = self._project.pool, self._project.log.row()
        position, renew = row.position, at_once or now() - row.changed_at > _QUIET_MICROSECONDS
        due, changed = pool.unshown(position if renew else 0), 0
        # An expert must not see the machine's label as if it were settled, least of all in the audit.
        skipped = Skipped(self._project.log)
        for item in pool.entries([one.key for one in due if one.is_awaiting and one.machine]):
            with skipped.trying(task_name(item.key)):
                self.withdraw(item)
        held: defaultdict[str, list[messages.StoredPrediction]] = defaultdict(list)
        asked = [{"project": self.api.project}] if len(due) > _CHUNK // 5 else [{"task": one.key} for one in due]
        for prediction in (one for where in asked for one in _ours(self.api.predictions(**where))):
            held[str(prediction.task)].append(prediction)
        with self._progress("Predicting", len(due)) as advance:
            for start in range(0, len(due), _CHUNK):
                states = pool.states([one.key for one in due[start : start + _CHUNK]])
                documents = [entry.document for entry in pool.entries([*states])]
                triaged = self._project.triage(self._targets, documents, states)
                by_task = {
                    document.key: write_prediction(self._config, document, one)
                    for document, one in zip(documents, triaged, strict=True)
                }
                changed += self._add(by_task, held, skipped)
                for key, fresh in by_task.items():
                    with skipped.trying(task_name(key)):
                        changed += self._replace(key, fresh, held.get(key, []), grace, renew=renew)
                        self._reopen_or_close(states[key])
                pool.set({key: {"shown_at": position, "shown_revision": one.revision} for key, one in states.items()})
                advance(len(states))
        # That a prediction could be written does not show that its task can be read.
        skipped.save(only_errors=True)
        return changed

    def _reopen_or_close(self, state: DocumentState) -> None:
        has_annotations = state.revision > 1 or state.shown_revision not in (0, 1)
        if has_annotations and (changes := changes_to(self.api.task(state.key), state)):
            self.api.call("PATCH", f"tasks/{state.key}/", changes)

    def name_of(self, key: str) -> str:
        return task_name(key)

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]:
        results = write_machine_labels(self._config, item.document, replies, "")
        return self._marks([messages.Result.model_validate(one) for one in results], item.document)

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        pool = self._project.pool
        if (state := pool.states([item.key]).get(item.key)) is None or self.api.has_draft(item.key):
            return False
        ours, is_free = self._ours_among(self.api.annotations(item.key), state, item.document)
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
        # Deleting an annotation would delete a person's draft of a correction with it.
        pool = self._project.pool
        if (state := pool.states([item.key]).get(item.key)) is None or self.api.has_draft(item.key):
            return False
        for annotation in self._ours_among(self.api.annotations(item.key), state, item.document)[0]:
            self.api.call("DELETE", f"annotations/{annotation.id}/")
        pool.set({item.key: {"machine": None}})
        return True

    def _record(self, key: str, marks: list[Mark], annotation: messages.Annotation) -> None:
        record = MachineLabels(marks=marks, stamp=annotation.stamp)
        self._project.pool.set({key: {"machine": record.to_bytes()}})

    def _ours_among(
        self, annotations: Sequence[messages.Annotation], state: DocumentState, document: Document
    ) -> tuple[list[messages.Annotation], bool]:
        """Return a task's machine labels that nobody has edited, and whether it has no other annotation."""
        record = MachineLabels.of(state.machine)
        ours = [
            one for one in annotations if record and is_machine_label(one, self._marks(one.result, document), record)
        ]
        return ours, all(one in ours or one.was_cancelled for one in annotations)

    def _marks(self, results: Sequence[messages.Result], document: Document) -> list[Mark]:
        return read_marks(results, document, self._config)[0]

    def _add(self, fresh: Mapping[str, Any], held: Mapping[str, object], skipped: Skipped) -> int:
        """Give tasks their first prediction. One bad task spoils a batch, which is then sent task by task."""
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
        self, key: str, fresh: Any, held: Sequence[messages.StoredPrediction], grace: timedelta, *, renew: bool
    ) -> bool:
        """Change a prediction in place, since someone may have it open. Without `renew`, only its flag counts."""

        def told(result: Any, score: float | None) -> object:
            return (result, score) if renew else (flag := _flag_in(result), flag and score)

        ours, wanted, is_changed = sorted(held, key=lambda old: old.id), fresh or {"result": [], "score": 0}, False
        for old, successor in zip(ours, [*ours[1:], None], strict=False):
            if successor and successor.created_at and datetime.now(UTC) - successor.created_at >= grace:
                self.api.call("DELETE", f"predictions/{old.id}/")
            elif old.model_version != TITLE_OF_BACKEND or told(old.result, old.score) != told(
                wanted["result"], wanted["score"]
            ):
                renewed = wanted | {"model_version": TITLE_OF_BACKEND, "task": int(key)}
                self.api.call("PATCH", f"predictions/{old.id}/", renewed)
            else:
                continue
            is_changed = True
        return is_changed


def _ours(predictions: Sequence[messages.StoredPrediction]) -> list[messages.StoredPrediction]:
    return [one for one in predictions if (one.model_version or "").startswith((TITLE_OF_BACKEND, "araida-"))]


def _flag_in(result: Any) -> str | None:
    """Return the id of a stored prediction's flag, or None if it has none."""
    results = (one for one in (result if isinstance(result, list) else ()) if isinstance(one, dict))
    flags = (one for one in results if one.get("id") in (FLAG_ID, AUDIT_ID) or one.get("value") == {"choices": [FLAG]})
    return next((str(one.get("id")) for one in flags), None)


def _shows(task: messages.ListedTask, state: DocumentState) -> bool:
    """Return whether Label Studio's predictions show a task's state. A task with nothing to suggest has none."""
    flags = [_flag_in(one.result) is not None for one in _ours(task.predictions)]
    return flags == [state.is_awaiting] or (not flags and state.labelled and not state.is_awaiting)
