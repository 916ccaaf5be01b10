"""Reads a linked INCEpTION project over its remote API, and writes flags or machine labels as a user of their own."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from recommender.connect.link import Link, Links
from recommender.connect.planning import change_plan, learn_and_refill, plan_audit
from recommender.connect.progress import Progress, quietly
from recommender.documents import FLAG, Advice, Entry, Mark, Reply
from recommender.errors import ConfigError, shorten
from recommender.platforms.inception.api import InceptionApi
from recommender.platforms.inception.features import Feature, find_feature, label_features
from recommender.platforms.inception.messages import Metadata, XmiDocument
from recommender.platforms.inception.writing import Writer
from recommender.platforms.inception.xmi import viewing
from recommender.service import inception as routes
from recommender.service.advising import Manner, advise
from recommender.service.engine import Engine
from recommender.service.queue import questions_of
from recommender.store.directory import entries_by_author, logs_where
from recommender.store.log import CURATOR, IMPORTED, Endpoint, Log
from recommender.store.pool import MachineLabels
from recommender.store.targets import targets_of

_UNOPENED = ("NEW", "LOCKED")


class InceptionProject:
    """One feature of a project. Its kind of task is known once INCEpTION has asked for a suggestion."""

    def __init__(self, engine: Engine, log: Log, link: Link, progress: Progress = quietly) -> None:
        self._engine, self.log, self._progress = engine, log, progress
        self.api = InceptionApi(link.url, link.user, link.secret, link.project)
        [self._target] = targets_of(log)
        self._types: str | None = None
        # Machine labels go under a user of their own, so nobody's work stands in their way.
        self.occupied: set[str] = set()

    def reconcile(self) -> None:
        """Read every document, and every annotator's and the curator's work on it."""
        engine, log, pool = self._engine, self.log, self._engine.pool_of(self.log)
        ignored, listed = engine.machine_users(log), self.api.documents()
        by_author: dict[str, dict[str, Entry]] = {name: {} for name in entries_by_author(log) if name != IMPORTED}
        finished, unlabelled = set(), []
        with self._progress("Reading documents", len(listed)) as advance:
            for document in listed:
                held = self.api.states(document["id"]).items()
                states = {user: state for user, state in held if state not in _UNOPENED and user not in ignored}
                if document["state"].startswith("CURATION"):
                    states[CURATOR] = document["state"]
                entries = [self._read(document["id"], user)[0] for user in states]
                for entry in entries:
                    by_author.setdefault(entry.author, {})[entry.key] = routes.teaching(entry, self._target)
                    if states[entry.author].endswith("COMPLETE"):
                        finished.add(entry.key)
                last = entries[-1] if entries else self._read(document["id"])[0]
                unlabelled.append(routes.unlabelled(last, self._target))
                advance(1)
        for author, own in by_author.items():
            # A document that is finished and has no mark still says that there is nothing in it.
            taught = [_finished(one, self._target.name) if one.key in finished else one for one in own.values()]
            log.synchronise(author, dict.fromkeys(own, ""), taught)
        log.mark_finished(finished)
        names = {str(document["id"]): document["name"] for document in listed}
        if gone := list(pool.standings().keys() - names.keys()):
            log.delete_documents(gone)
        pool.register(unlabelled, names)
        pool.set({key: {"name": name} for key, name in names.items()})

    def show(self) -> int:
        """INCEpTION asks for its suggestions itself."""
        return 0

    def write_flags(self, user: str, flag_name: str) -> int:
        """The queue's documents, each with the flag on its doubtful places, or else on its first sentence."""
        pool, manner = self._engine.pool_of(self.log), Manner(math.inf, with_decided=True, record=False)
        self._claim(user)
        awaiting = pool.awaiting()
        for standing in awaiting:
            entry, xmi = self._read(int(standing.key))
            flag = self._feature(flag_name)
            [reply] = advise(self._engine, self.log, self._target, questions_of([entry]), manner)
            advice = reply.advice if reply and not standing.audit else ()
            metadata = Metadata(layer=flag.layer, feature=flag.name, project_id=0, anchoring_mode="sentences")
            on_first = [Advice.stating([FLAG], span) for span in entry.document.sentences[:1]]
            flags = routes.flags_for(entry, flag, metadata, advice) or on_first
            self._upload(user, entry, xmi, flag, flags)
        return len(awaiting)

    def write(self, labelled: Iterator[tuple[Entry, Mapping[str, Reply]]], keys: Sequence[str], user: str) -> int:
        """Write machine labels, and withdraw our earlier ones elsewhere."""
        if self._target.hosts:
            raise ConfigError("Relations join the spans of one annotator, so they cannot be written under another.")
        self._claim(user)
        pool, written = self._engine.pool_of(self.log), 0
        with self._progress("Writing", len(keys)) as advance:
            for item, replies in labelled:
                entry, xmi = self._read(int(item.key))
                pool.set({item.key: {"machine": MachineLabels.stating(replies).model_dump_json().encode()}})
                advice = replies.get(self._target.name, Reply()).advice
                self._upload(user, entry, xmi, self._feature(self.log.feature), advice)
                written += 1
                advance(1)
        for key in {key for key, one in pool.standings().items() if one.machine} - set(keys):
            if user in self.api.states(int(key)):
                self.api.remove(int(key), user)
            pool.set({key: {"machine": None}})
        return written

    def _claim(self, user: str) -> None:
        """An upload replaces all of a user's work, so it goes only to one who has nothing but our own."""
        claimed, standings = self.log.plan.get("machine_users", []), self._engine.pool_of(self.log).standings()
        ours = {key for key, one in standings.items() if user in claimed and (one.machine or one.audit or one.flag)}
        states = ((str(one["id"]), self.api.states(one["id"]).get(user, "NEW")) for one in self.api.documents())
        if any(state != "NEW" and not (state == "COMPLETE" and key in ours) for key, state in states):
            raise ConfigError(
                f"{shorten(user)!r} has worked in this project. Create a user for this feature's machine labels."
            )
        self.log = change_plan(self._engine, self.log, {"machine_users": sorted({*claimed, user})})

    def _upload(self, user: str, entry: Entry, xmi: bytes, feature: Feature, advice: Iterable[Advice]) -> None:
        with viewing(xmi, "The document") as view:
            writer = Writer(view, entry, feature)
            for one in advice:
                writer.add_answer(one)
            self.api.upload(int(entry.document.key), user, writer.to_xmi())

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
        return find_feature(self._types, next(known, layer), feature)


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
    project.log = plan_audit(engine, links.save(project.log, link))
    learn_and_refill(engine, project.log, progress)
    return project


def _finished(entry: Entry, target: str) -> Entry:
    return entry if entry.marks else replace(entry, marks=(Mark(target, ()),))
