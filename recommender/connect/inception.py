"""Reads a linked INCEpTION project over its remote API, and writes flags or machine labels as a user of their own."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from recommender.connect.link import Link, Links
from recommender.connect.planning import change_plan, learn_and_refill
from recommender.connect.progress import Progress, quietly
from recommender.connect.writing import Survey
from recommender.documents import FLAG, Advice, Entry, Mark, Reply
from recommender.errors import BadInputError, ConfigError, shorten
from recommender.platforms.inception.api import InceptionApi
from recommender.platforms.inception.features import Feature, find_feature, label_features
from recommender.platforms.inception.messages import Metadata, XmiDocument, entry_key
from recommender.platforms.inception.reading import contents_of
from recommender.platforms.inception.writing import Writer
from recommender.platforms.inception.xmi import viewing
from recommender.service import inception as routes
from recommender.service.advising import Manner, advise
from recommender.service.auditing import draw_audit
from recommender.service.engine import Engine
from recommender.service.queue import questions_of
from recommender.service.skipping import Skipped
from recommender.store.directory import entries_by_author, logs_where
from recommender.store.log import CURATOR, IMPORTED, Endpoint, Log
from recommender.store.pool import MachineLabels, Standing
from recommender.store.targets import targets_of

_UNOPENED = ("NEW", "LOCKED")


class InceptionProject:
    """One feature of a project. Its kind of task is known once INCEpTION has asked for a suggestion."""

    def __init__(self, engine: Engine, log: Log, link: Link, progress: Progress = quietly) -> None:
        self._engine, self.log, self._progress = engine, log, progress
        self.api = InceptionApi(link.url, link.user, link.secret, link.project)
        [self._target] = targets_of(log)
        self._types: str | None = None
        # By document, the state of each user's work as last read. A document that could not be read is missing.
        self._states: dict[str, dict[str, str]] = {}

    def reconcile(self) -> None:
        """Read every document, and every annotator's and the curator's work on it.

        That takes a while, and people go on working. Whatever arrives meanwhile is newer, and stays.
        """
        log, pool, skipped = self.log, self._engine.pool_of(self.log), Skipped(self.log)
        start, known, ignored = log.row().position, set(pool.standings()), self._engine.machine_users(log)
        listed, kept = self.api.documents(), set[str]()
        names = {str(document["id"]): document["name"] for document in listed}
        with self._progress("Reading documents", len(listed)) as advance:
            for document in listed:
                with skipped.trying(f"{routes.document_name(document['id'])} ({shorten(document['name'])})"):
                    kept |= self._reconcile_document(document, ignored)
                advance(1)
        skipped.save(is_complete=True)
        unread = names.keys() - self._states.keys()
        for author in entries_by_author(log).keys() - {IMPORTED}:
            log.retire(author, kept | {entry_key(author, int(key)) for key in unread}, read_at=start)
        if gone := list(known - names.keys()):
            log.delete_documents(gone)
        pool.set({key: {"name": name} for key, name in names.items()})

    def _reconcile_document(self, document: dict[str, Any], ignored: set[str]) -> set[str]:
        """Returns the keys of its entries."""
        position, held = self.log.row().position, self.api.states(document["id"])
        states = {user: state for user, state in held.items() if state not in _UNOPENED and user not in ignored}
        if document["state"].startswith("CURATION"):
            states[CURATOR] = document["state"]
        entries = [self._read(document["id"], user)[0] for user in states]
        finished = {entry.key: states[entry.author].endswith("COMPLETE") for entry in entries}
        last = max(entries, key=lambda one: (finished[one.key], one.author == CURATOR), default=None)
        item = routes.unlabelled(last or self._read(document["id"])[0], self._target)
        taught = (routes.teaching(entry, self._target) for entry in entries)
        # A document that is finished and has no mark still says that there is nothing in it.
        nothing = (Mark(self._target.name, ()),)
        taught = (replace(one, marks=nothing) if finished[one.key] and not one.marks else one for one in taught)
        self.log.synchronise(list(taught), {}, finished=finished, read_at=position)
        self._engine.pool_of(self.log).register([item])
        self._states[str(document["id"])] = held
        return set(finished)

    def show(self) -> int:
        """INCEpTION asks for its suggestions itself."""
        return 0

    def claim(self, user: str, *, for_labels: bool = False) -> None:
        """Take a user to write as. Nothing is learnt from such a user, so one who has worked here is refused."""
        if for_labels and self._target.hosts:
            raise ConfigError("Relations join the spans of one annotator, so they cannot be written under another.")
        if user not in (claimed := self.log.plan.get("machine_users", [])):
            if any(self.api.states(one["id"]).get(user, "NEW") != "NEW" for one in self.api.documents()):
                raise ConfigError(
                    f"{shorten(user)!r} has worked in this project. Create a user for this feature's machine labels."
                )
            self.log = change_plan(self._engine, self.log, {"machine_users": sorted({*claimed, user})})

    def write_flags(self, user: str, flag_name: str) -> tuple[int, int]:
        """Write the queue's documents, each with the flag on its doubtful places, or else on its first sentence.

        Returns how many were written, and how many were left alone.
        """
        self.claim(user)
        awaiting, written, skipped = self._engine.pool_of(self.log).awaiting(), 0, Skipped(self.log)
        for standing in awaiting:
            with skipped.trying(self.name_of(standing.key)):
                written += self._write_flag(standing, user, flag_name)
        skipped.save(only_errors=True)
        return written, len(awaiting) - written

    def _write_flag(self, standing: Standing, user: str, flag_name: str) -> bool:
        entry, _ = self._read(int(standing.key))
        flag, manner = self._feature(flag_name), Manner(math.inf, with_decided=True, record=False)
        [reply] = advise(self._engine, self.log, self._target, questions_of([entry]), manner)
        advice = reply.advice if reply and not standing.audit else ()
        metadata = Metadata(layer=flag.layer, feature=flag.name, project_id=0, anchoring_mode="sentences")
        on_first = [Advice.stating([FLAG], span) for span in entry.document.sentences[:1]]
        flags = routes.flags_for(entry, flag, metadata, advice) or on_first
        return self._replace(standing, user, "flags", _marks_of(entry, flag.key, flags))

    def survey(self, signature: str) -> Survey:
        self.reconcile()
        survey, skipped = Survey(), Skipped(self.log)
        for key, standing in self._engine.pool_of(self.log).standings().items():
            survey.in_use.add(key)
            with skipped.trying(self.name_of(key)):
                if key in self._states and self._note(survey, standing, signature):
                    survey.in_use.remove(key)
        skipped.save(only_errors=True)
        return survey

    def _note(self, survey: Survey, standing: Standing, signature: str) -> bool:
        """False if a person has worked on the document under one of our users."""
        states, is_free = self._states[standing.key], True
        for user in self._users(states):
            if not (standing.machine or (standing.is_open and signature in ("", user))):
                continue
            column, marks = self._ours(standing, user, states[user]) or ("", [])
            is_free &= bool(column)
            if column == "machine":
                survey.written[standing.key] = marks
                if user != signature:
                    survey.outdated.add(standing.key)
        return is_free

    def name_of(self, key: str) -> str:
        return routes.document_name(int(key))

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]:
        return _marks_of(item, self._target.name, replies.get(self._target.name, Reply()).advice)

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        standing = self._engine.pool_of(self.log).standings([item.key]).get(item.key)
        if standing is None or standing.labelled:
            return False
        self._remove(standing, but=signature)
        return self._replace(standing, signature, "machine", self.as_written(item, replies))

    def withdraw(self, item: Entry) -> bool:
        pool = self._engine.pool_of(self.log)
        if (standing := pool.standings([item.key]).get(item.key)) is None or not self._remove(standing):
            return False
        pool.set({item.key: {"machine": None}})
        return True

    def _users(self, states: Mapping[str, str]) -> Iterator[str]:
        """Those of our users who have something on a document."""
        return (user for user in self.log.plan.get("machine_users", []) if states.get(user, "NEW") != "NEW")

    def _remove(self, standing: Standing, *, but: str = "") -> bool:
        """Remove our machine labels from a document. Returns whether it had any."""
        states, is_removed = self.api.states(int(standing.key)) if standing.machine else {}, False
        for user in self._users(states):
            if user != but and (found := self._ours(standing, user, states[user])) and found[0] == "machine":
                self.api.remove(int(standing.key), user)
                is_removed = True
        return is_removed

    def _replace(self, standing: Standing, user: str, column: str, marks: list[Mark]) -> bool:
        """An upload replaces all of a user's work on a document, so it is made only over what is ours."""
        number, pool = int(standing.key), self._engine.pool_of(self.log)
        state = self.api.states(number).get(user, "NEW")
        found = (column, None) if state == "NEW" else self._ours(standing, user, state)
        if found is None:
            return False
        record = MachineLabels(marks=marks, earlier=found[1] if found[0] == column else None)
        pool.set({standing.key: {column: record.to_bytes()}})
        self.api.upload(number, user, self._xmi_with(*self._read(number), marks))
        if found[0] != column:
            pool.set({standing.key: {found[0]: None}})
        return True

    def _ours(self, standing: Standing, user: str, state: str) -> tuple[str, list[Mark]] | None:
        """Which of our records a user's annotations on a document equal, on every layer, and that record's marks."""
        if state != "COMPLETE" or not (standing.machine or standing.flags):
            return None
        source, held = self._read(int(standing.key)), self._read(int(standing.key), user)[1]
        types = self._feature(self.log.feature).types
        contents, own = contents_of(held, types), [mark for mark in source[0].marks if mark.target == self._target.name]
        for column, stored in (("machine", standing.machine), ("flags", standing.flags)):
            record = MachineLabels.of(stored)
            for marks in (one for one in ((record.marks, record.earlier) if record else ()) if one is not None):
                # Labels that are stored already may stand beside those that the document came with.
                for some in [marks, [*marks, *own]] if own and column == "machine" else [marks]:
                    if contents_of(self._xmi_with(*source, some), types) == contents:
                        return column, some
        return None

    def _xmi_with(self, source: Entry, xmi: bytes, marks: list[Mark]) -> str:
        """A source document with these marks in place of any that it has for their feature."""
        with viewing(xmi, "The document") as view:
            writer = Writer(view, source, self._feature(marks[0].target if marks else self.log.feature))
            writer.clear()
            for mark in marks:
                writer.add_answer(Advice.stating(mark.labels or [""], mark.span, mark.to))
            return writer.to_xmi()

    def _read(self, document: int, user: str = "") -> tuple[Entry, bytes]:
        xmi, types = self.api.download(document, {"": "", CURATOR: "curation"}.get(user, f"annotations/{user}"))
        self._types = types or self._types
        source = XmiDocument(xmi=xmi, document_id=document, user_id=user or "nobody")
        return routes.read(source, self._target, self._feature(self.log.feature)), xmi

    def _feature(self, name: str) -> Feature:
        """`name` is LAYER/FEATURE, with the layer's full or short name."""
        if self._types is None:
            raise ConfigError("INCEpTION sent no type system. Open the project's first document once, then try again.")
        layer, _, feature = name.rpartition("/")
        known = (one for one, _ in label_features(self._types) if one.endswith(f".{layer}"))
        try:
            return find_feature(self._types, next(known, layer), feature)
        except BadInputError as error:
            # It is no fault of one document, which would be skipped.
            raise ConfigError(str(error)) from error


def _marks_of(item: Entry, target: str, advice: Iterable[Advice]) -> list[Mark]:
    return [Mark(target, tuple(filter(None, one.labels)), one.span or item.document.extent, one.to) for one in advice]


def find_log(engine: Engine, endpoint: Endpoint, project: int, feature: str | None) -> Log:
    known = [log for log in logs_where(engine.database, **vars(endpoint), project=str(project)) if targets_of(log)]
    matches = [log for log in known if not feature or log.feature == feature or log.feature.endswith(f".{feature}")]
    if not known:
        raise ConfigError(
            f"INCEpTION has not asked about project {project} yet, so its kind of task is unknown. "
            "Add the recommender there, and open a document."
        )
    if len(matches) != 1:
        raise ConfigError(f"Name the labels with --feature. The choices are {', '.join(log.feature for log in known)}.")
    return matches[0]


def connect(
    engine: Engine, links: Links, log: Log, link: Link, plan: Mapping[str, Any], progress: Progress = quietly
) -> InceptionProject:
    links.check(link)
    project = InceptionProject(engine, change_plan(engine, log, plan), link, progress)
    project.reconcile()
    project.log = links.save(project.log, link)
    draw_audit(engine, project.log, is_ordered=plan.get("audit_share") is not None)
    learn_and_refill(engine, project.log, progress)
    return project
