"""Reads a connected INCEpTION project over its remote API, and writes flags or machine labels as a separate user."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from recommender.domain.documents import FLAG, Advice, Entry, Mark, Reply
from recommender.domain.progress import Progress, quietly
from recommender.errors import BadInputError, ConfigError, counted, shorten
from recommender.platforms.inception.api import InceptionApi
from recommender.platforms.inception.features import Feature, find_feature, label_features
from recommender.platforms.inception.flags import flags_for
from recommender.platforms.inception.messages import Anchoring, Metadata, XmiDocument, document_name, entry_key
from recommender.platforms.inception.reading import contents_of, read_for, teaching
from recommender.platforms.inception.writing import XmiWriter
from recommender.platforms.inception.xmi import viewing
from recommender.projects.connection import Connection, Survey
from recommender.projects.links import Link
from recommender.projects.project import Project
from recommender.projects.skipping import Skipped
from recommender.store.directory import entries_by_author
from recommender.store.log import CURATOR, IMPORTED
from recommender.store.pool import DocumentState, MachineLabels
from recommender.store.targets import targets_of
from recommender.suggesting.finding import questions_of
from recommender.suggesting.replies import SuggestOptions

_UNOPENED = ("NEW", "LOCKED")


class InceptionConnection(Connection):
    """One feature of a project. INCEpTION asks for its suggestions itself, so there is nothing to `show`."""

    def __init__(self, project: Project, link: Link, progress: Progress = quietly) -> None:
        self._project, self._progress = project, progress
        self.api = InceptionApi(link.url, link.user, link.secret, link.project)
        [self._target] = targets_of(project.log)
        self._types: str | None = None
        # By document, the state of each user's work as last read. A document that could not be read is missing.
        self._work: dict[str, dict[str, str]] = {}

    def reconcile(self) -> None:
        """Read every document, and every annotator's and the curator's work on it.

        That takes a while, and people go on working. Whatever arrives meanwhile is newer, and stays.
        """
        log, pool, skipped = self._project.log, self._project.pool, Skipped(self._project.log)
        start, known, ignored = log.row().position, set(pool.states()), self._project.machine_users()
        listed, kept = self.api.documents(), set[str]()
        names = {str(document["id"]): document["name"] for document in listed}
        with self._progress("Reading documents", len(listed)) as advance:
            for document in listed:
                with skipped.trying(f"{document_name(document['id'])} ({shorten(document['name'])})"):
                    kept |= self._reconcile_document(document, ignored)
                advance(1)
        skipped.save(is_complete=True)
        unread = names.keys() - self._work.keys()
        for author in entries_by_author(log).keys() - {IMPORTED}:
            log.retire(author, kept | {entry_key(author, int(key)) for key in unread}, read_at=start)
        if gone := list(known - names.keys()):
            log.delete_documents(gone)
        pool.set({key: {"name": name} for key, name in names.items()})

    def _reconcile_document(self, document: dict[str, Any], ignored: set[str]) -> set[str]:
        """Read everyone's work on one document, and return the keys of its entries."""
        position, held = self._project.log.row().position, self.api.states(document["id"])
        states = {user: state for user, state in held.items() if state not in _UNOPENED and user not in ignored}
        if document["state"].startswith("CURATION"):
            states[CURATOR] = document["state"]
        entries = [self._read(document["id"], user)[0] for user in states]
        finished = {entry.key: states[entry.author].endswith("COMPLETE") for entry in entries}
        last = max(entries, key=lambda one: (finished[one.key], one.author == CURATOR), default=None)
        item = (last or self._read(document["id"])[0]).without(self._target.name)
        taught = (teaching(entry, self._target) for entry in entries)
        # A document that is finished and has no mark still says that there is nothing in it.
        nothing = (Mark(self._target.name, ()),)
        taught = (replace(one, marks=nothing) if finished[one.key] and not one.marks else one for one in taught)
        self._project.log.synchronise(list(taught), {}, finished=finished, read_at=position)
        self._project.pool.register([item])
        self._work[str(document["id"])] = held
        return set(finished)

    def sign(self, max_error: float, as_user: str, *, to_write: bool) -> str:
        if to_write:
            if not as_user:
                raise ConfigError("Name the user to write as with --as-user.")
            if self._target.hosts:
                raise ConfigError("Relations join the spans of one annotator, so they cannot be written under another.")
            self._claim(as_user)
        return as_user

    def _claim(self, user: str) -> None:
        """Take a user to write as. Nothing is learnt from such a user, so one who has worked here is refused."""
        if user not in (claimed := self._project.log.plan.get("machine_users", [])):
            if any(self.api.states(one["id"]).get(user, "NEW") != "NEW" for one in self.api.documents()):
                raise ConfigError(
                    f"{shorten(user)!r} has worked in this project. Create a user for this feature's machine labels."
                )
            self._project.save_plan({"machine_users": sorted({*claimed, user})})

    def write_flags(self, user: str, flag_name: str) -> Iterator[str]:
        """Write the queue's documents, each with the flag on its doubtful places, or else at its start."""
        self._claim(user)
        awaiting, written, skipped = self._project.pool.awaiting(), 0, Skipped(self._project.log)
        for state in awaiting:
            with skipped.trying(self.name_of(state.key)):
                written += self._write_flag(state, user, flag_name)
        skipped.save(only_errors=True)
        yield f"Wrote flags on {counted(written, 'document')}."
        if left := len(awaiting) - written:
            yield f"Left {left:,} alone, because they cannot be read or {user} has other work on them."

    def _write_flag(self, state: DocumentState, user: str, flag_name: str) -> bool:
        entry, _ = self._read(int(state.key))
        flag, options = self._feature(flag_name), SuggestOptions(with_decided=True, record=False)
        [reply] = self._project.suggest(self._target, questions_of([entry]), options)
        advice = reply.advice if reply and not state.audit else ()
        if flag.ends:
            raise ConfigError("Relations cannot be written under another user. Name a flag on a span layer.")
        is_on_labels = flag.layer == self._feature(self._project.log.feature).layer
        whole: Anchoring = "characters" if is_on_labels else "sentences"
        metadata = Metadata(layer=flag.layer, feature=flag.name, project_id=0, anchoring_mode=whole)
        anchors = entry.document.tokens if is_on_labels and entry.document.tokens else entry.document.sentences
        flags = flags_for(entry, flag, metadata, advice) or [Advice.stating([FLAG], span) for span in anchors[:1]]
        # On the labels' own layer, each flag comes with the label that it doubts.
        doubted = _marks_of(entry, self._target.name, (one for one in advice if one.flagged and is_on_labels))
        return self._replace(state, user, "flags", [*_marks_of(entry, flag.key, flags), *doubted])

    def survey(self, signature: str) -> Survey:
        self.reconcile()
        survey, skipped = Survey(), Skipped(self._project.log)
        for key, state in self._project.pool.states().items():
            survey.in_use.add(key)
            with skipped.trying(self.name_of(key)):
                if key in self._work and self._note(survey, state, signature):
                    survey.in_use.remove(key)
        skipped.save(only_errors=True)
        return survey

    def _note(self, survey: Survey, state: DocumentState, signature: str) -> bool:
        """Add a document to the survey. Return False if a person has worked on it under one of our users."""
        states, is_free = self._work[state.key], True
        for user in self._users(states):
            if not (state.machine or (state.is_open and signature in ("", user))):
                continue
            column, marks = self._ours(state, user, states[user]) or ("", [])
            is_free &= bool(column)
            if column == "machine":
                survey.written[state.key] = marks
                if user != signature:
                    survey.outdated.add(state.key)
        return is_free

    def name_of(self, key: str) -> str:
        return document_name(int(key))

    def as_written(self, item: Entry, replies: Mapping[str, Reply]) -> list[Mark]:
        return _marks_of(item, self._target.name, replies.get(self._target.name, Reply()).advice)

    def write(self, item: Entry, replies: Mapping[str, Reply], signature: str) -> bool:
        state = self._project.pool.states([item.key]).get(item.key)
        if state is None or state.labelled:
            return False
        self._remove(state, but=signature)
        return self._replace(state, signature, "machine", self.as_written(item, replies))

    def withdraw(self, item: Entry) -> bool:
        pool = self._project.pool
        if (state := pool.states([item.key]).get(item.key)) is None or not self._remove(state):
            return False
        pool.set({item.key: {"machine": None}})
        return True

    def _users(self, states: Mapping[str, str]) -> Iterator[str]:
        """Yield those of our users who have something on a document."""
        return (user for user in self._project.log.plan.get("machine_users", []) if states.get(user, "NEW") != "NEW")

    def _remove(self, state: DocumentState, *, but: str = "") -> bool:
        """Remove our machine labels from a document. Return whether it had any."""
        states, is_removed = self.api.states(int(state.key)) if state.machine else {}, False
        for user in self._users(states):
            if user != but and (found := self._ours(state, user, states[user])) and found[0] == "machine":
                self.api.remove(int(state.key), user)
                is_removed = True
        return is_removed

    def _replace(self, state: DocumentState, user: str, column: str, marks: list[Mark]) -> bool:
        """Upload marks as a user's work on a document. That replaces all of it, so it is done only over our own."""
        number, pool = int(state.key), self._project.pool
        progress = self.api.states(number).get(user, "NEW")
        found = (column, None) if progress == "NEW" else self._ours(state, user, progress)
        if found is None:
            return False
        record = MachineLabels(marks=marks, earlier=found[1] if found[0] == column else None)
        pool.set({state.key: {column: record.to_bytes()}})
        self.api.upload(number, user, self._xmi_with(*self._read(number), marks))
        if found[0] != column:
            pool.set({state.key: {found[0]: None}})
        return True

    def _ours(self, state: DocumentState, user: str, progress: str) -> tuple[str, list[Mark]] | None:
        """Return the name and marks of the record of ours that a user's annotations equal on every layer, or None."""
        if progress != "COMPLETE" or not (state.machine or state.flags):
            return None
        source, held = self._read(int(state.key)), self._read(int(state.key), user)[1]
        types = self._feature(self._project.log.feature).types
        contents, own = contents_of(held, types), [mark for mark in source[0].marks if mark.target == self._target.name]
        for column, stored in (("machine", state.machine), ("flags", state.flags)):
            record = MachineLabels.of(stored)
            for marks in (one for one in ((record.marks, record.earlier) if record else ()) if one is not None):
                # Labels that are stored already may stand beside those that the document came with.
                for some in [marks, [*marks, *own]] if own and column == "machine" else [marks]:
                    if contents_of(self._xmi_with(*source, some), types) == contents:
                        return column, some
        return None

    def _xmi_with(self, source: Entry, xmi: bytes, marks: list[Mark]) -> str:
        """Return a source document with these marks in place of any that it has for their features."""
        written: str | bytes = xmi
        for name in dict.fromkeys(mark.target for mark in marks) or [self._project.log.feature]:
            with viewing(written, "The document") as view:
                writer = XmiWriter(view, source, self._feature(name))
                writer.clear()
                for mark in (mark for mark in marks if mark.target == name):
                    writer.add_answer(Advice.stating(mark.labels or [""], mark.span, mark.to))
                written = writer.to_xmi()
        return str(written)

    def _read(self, document: int, user: str = "") -> tuple[Entry, bytes]:
        xmi, types = self.api.download(document, {"": "", CURATOR: "curation"}.get(user, f"annotations/{user}"))
        self._types = types or self._types
        source = XmiDocument(xmi=xmi, document_id=document, user_id=user or "nobody")
        return read_for(source, self._target, self._feature(self._project.log.feature)), xmi

    def _feature(self, name: str) -> Feature:
        """Return the feature named LAYER/FEATURE. The layer may have its full or its short name."""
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
