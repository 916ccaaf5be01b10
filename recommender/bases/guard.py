"""Stands between the annotators and a base that may be slow to load, slow, down or talking nonsense."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from recommender.bases.protocol import Base, Brief, Guess, Item, checked
from recommender.bases.settings import BaseSettings
from recommender.errors import BaseError, RecommenderError, RemoteError, UnsupportedError, redact, shorten

logger = logging.getLogger(__name__)

State = Literal["loading", "up", "slow", "down"]
# For each item its guesses, None for no opinion, or the error that it caused.
Answers = list[tuple[Guess, ...] | Exception | None]

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_FAILURES_IN_A_ROW = 2
# Bulk work waits this many times as long as a suggestion does.
_PATIENCE = 30
# How often a batch is sent to a server that asks for a pause each time.
_TRIES_WHILE_LIMITED = 5
_LIMITED = "is past its rate limit"
_TROUBLES: dict[State, str] = {"loading": "is still loading", "up": "", "slow": "is too slow to wait for"}


def cause_of(error: Exception) -> str:
    """Return the end of a sentence that starts "The base model". Of another program's error, only the type is given,
    because its message may quote a text or a secret.
    """
    return shorten(redact(str(error)), 200) if isinstance(error, RecommenderError) else f"raised {type(error).__name__}"


class Call:
    """Items on their way through the base. `keep` gets each batch's answers, even after nobody waits any more.

    It returns the slower part of its work, which runs once a waiting request has gone on. `doubted` items have failed
    before, so their failing again says nothing about the base.
    """

    def __init__(
        self,
        items: Sequence[Item],
        keep: Callable[[Sequence[Item], Answers], Callable[[], None]],
        doubted: Collection[Item] = (),
    ) -> None:
        self.items, self.keep, self.doubted = items, keep, doubted
        self.answered, self.refusal = 0, ""
        self.is_done = not items
        self.progress = threading.Semaphore(0)


class SharedBase:
    """One configured base: the model, which is loaded once, and the limits that hold for all who call it."""

    def __init__(self, settings: BaseSettings) -> None:
        self.settings, self.calls = settings, 0
        self.base: Base | None = None
        self.failure = ""  # Why it could not be loaded.
        self.paused_until = 0.0  # When its server wants to be called again, on the monotonic clock.
        self.closed, self._freed = threading.Event(), threading.Condition()
        self._turns: dict[int, float] = {}  # By thread, when its call becomes overdue.
        self._loading, self._guards = threading.Lock(), dict[str, Guard]()

    @property
    def is_up(self) -> bool:
        guards = [guard for workspace, guard in [*self._guards.items()] if workspace]
        return self.base is not None and all(guard.state == "up" for guard in guards)

    def guard_for(self, workspace: str) -> Guard:
        """Return a workspace's own guard, so that texts on which the base fails affect no other team."""
        return self._guards.get(workspace) or self._guards.setdefault(workspace, Guard(self))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until fewer than `concurrency` calls run. A call that overruns `timeout` is no longer counted."""
        with self._freed:
            while (
                len(ends := [end for end in self._turns.values() if end > time.monotonic()])
                >= self.settings.concurrency
            ):
                self._freed.wait(min(ends) - time.monotonic())
            self._turns[threading.get_ident()] = time.monotonic() + self.settings.timeout
        try:
            yield
        finally:
            with self._freed:
                del self._turns[threading.get_ident()]
                self._freed.notify()

    def load(self) -> Base:
        with self._loading:
            if self.base is None:
                try:
                    self.base = self.settings.load()
                except Exception as error:
                    self.failure = f"could not be loaded: {shorten(redact(str(error)), 200)}"
                    raise
            return self.base

    def load_soon(self) -> None:
        self.guard_for("").load_soon()

    def close(self) -> None:
        """Give running calls a moment, because torch aborts a process that ends under it."""
        self.closed.set()
        deadline = time.monotonic() + 5
        for guard in [*self._guards.values()]:
            guard.wait_until_idle(deadline)


class Guard:
    """One workspace's way to a base.

    Calls run on threads of their own, which a base that hangs cannot keep from exiting.
    Only a base that is up is waited for. Any other gets one call at a time, after a growing pause, until it recovers.
    """

    def __init__(self, shared: SharedBase) -> None:
        self.settings, self.base, self._shared = shared.settings, shared.load, shared
        self._state: State = "up"
        self._cause, self._pause, self._resting_until = "", 0.0, 0.0
        self._running, self._changed = 0, threading.Condition()
        # Where the base takes several calls at once, one is always left for the other workspaces.
        self._turns = threading.Semaphore(max(self.settings.concurrency - 1, 1))

    @property
    def state(self) -> State:
        if self._shared.base is None and self._state != "slow":
            return "down" if self._shared.failure else "loading"
        return self._state

    @property
    def trouble(self) -> str:
        """Completes "The base model …", or is empty."""
        return _TROUBLES.get(self.state, self._cause or self._shared.failure)

    def status(self, *, with_usage: bool) -> str:
        """Return the state in words, with the usage of all workspaces. A base may word that itself, in `usage`."""
        state = f"{self.state}: it {self.trouble}" if self.state == "down" else self.state
        usage = getattr(self._shared.base, "usage", f"{self._shared.calls:,} calls made")
        return f"{state} ({usage})" if with_usage else state

    def load_soon(self) -> None:
        with self._changed:
            self._running += 1
        self._spawn(Call([], lambda *_: lambda: None), Brief("text", ()), None)

    def start(self, call: Call, brief: Brief, learnt: Base | None = None) -> None:
        """Start a call in the background. `learnt` is the base as trained for this project, if there is one."""
        with self._changed:
            is_resting = self.state in ("slow", "down") and (self._running or time.monotonic() < self._resting_until)
            if call.is_done or is_resting or self._shared.closed.is_set():
                call.is_done = True
                return
            self._running += 1
        self._spawn(call, brief, learnt)

    def wait(self, call: Call, count: int, deadline: float, *, patient: bool = False) -> None:
        """Wait until `count` items are answered, the call stalls for `timeout`, or the `deadline` has come."""
        timeout = self.settings.timeout * (_PATIENCE if patient else 1)
        while call.answered < count and not call.is_done and (patient or self.state in ("loading", "up")):
            left = deadline - time.monotonic()
            if not call.progress.acquire(timeout=max(0, min(left, timeout))):
                if left > timeout and self.state in ("loading", "up"):
                    self._state = "slow"
                return

    def wait_until_idle(self, deadline: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running, timeout=max(deadline - time.monotonic(), 0))

    def _spawn(self, call: Call, brief: Brief, learnt: Base | None) -> None:
        threading.Thread(target=self._run, args=(call, brief, learnt), name="base", daemon=True).start()

    def _run(self, call: Call, brief: Brief, learnt: Base | None) -> None:
        try:
            base, size = learnt or self.base(), self.settings.batch
            for start in range(0, len(call.items), size):
                if self._shared.closed.is_set():
                    break
                items = call.items[start : start + size]
                finish = call.keep(items, self._predict_within_limit(base, items, brief, call))
                call.answered += len(items)
                call.progress.release()
                finish()
        except UnsupportedError as error:
            call.refusal = cause_of(error)
        except Exception as error:  # A plugin may raise anything.
            self._fail(error)
        finally:
            with self._changed:
                self._running, call.is_done = self._running - 1, True
                self._changed.notify_all()
            call.progress.release()

    def _predict_within_limit(self, base: Base, items: Sequence[Item], brief: Brief, call: Call) -> Answers:
        """Predict, with the pauses that the base's server asks for. A suggestion waits only for a short one."""
        shared = self._shared
        for tries in range(_TRIES_WHILE_LIMITED):
            if (pause := shared.paused_until - time.monotonic()) > _LONGEST_PAUSE_SECONDS:
                break
            if pause > self.settings.timeout:
                self._state, self._cause = "down", _LIMITED
                call.progress.release()
            if pause > 0 and shared.closed.wait(pause):
                break
            try:
                return self._predict(base, items, brief, call.doubted)
            except RemoteError as error:
                if not _asks_for_pause(error):
                    raise
                seconds = 2**tries if error.retry_after is None else error.retry_after
                shared.paused_until = max(shared.paused_until, time.monotonic() + seconds)
        raise BaseError(_LIMITED)

    def _predict(self, base: Base, items: Sequence[Item], brief: Brief, doubted: Collection[Item]) -> Answers:
        with self._turns:
            try:
                return self._attempt(base, items, brief)
            except Exception as error:
                if self.state != "up" or _asks_for_pause(error):
                    raise
            # One more try hides a dropped connection. Going item by item keeps one bad text from costing all.
            answers: Answers = []
            failures, has_answered = 0, False
            for item in items:
                try:
                    answers += self._attempt(base, [item], brief)
                    has_answered = True
                except Exception as error:
                    answers.append(error)
                    failures += item not in doubted
                    is_down = not has_answered and failures == min(len(items), _FAILURES_IN_A_ROW)
                    if is_down or isinstance(error, UnsupportedError) or _asks_for_pause(error):
                        raise
            return answers

    def _attempt(self, base: Base, items: Sequence[Item], brief: Brief) -> Answers:
        with self._shared.turn():
            self._shared.calls += 1
            start = time.monotonic()
            answers = checked(base.predict(items, brief), items)
        self._state = "up" if time.monotonic() - start <= self.settings.timeout else "slow"
        self._pause = 0
        return [*answers]

    def _fail(self, error: Exception) -> None:
        cause = self._shared.failure if self._shared.base is None else cause_of(error)
        if (self._state, self._cause) != ("down", cause):
            details = None if isinstance(error, RecommenderError) else error
            logger.error("The %s base %s. The memory answers meanwhile.", self.settings.kind, cause, exc_info=details)
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._state, self._cause, self._resting_until = "down", cause, time.monotonic() + self._pause


def _asks_for_pause(error: Exception) -> bool:
    return isinstance(error, RemoteError) and (error.status == 429 or error.retry_after is not None)
