"""Stands between the annotators and a base that may be slow to load, slow, down or talking nonsense."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from recommender.bases.protocol import Base, Brief, Guess, Item, checked
from recommender.bases.settings import BaseSettings
from recommender.errors import RecommenderError, UnsupportedError, redact, shorten

logger = logging.getLogger(__name__)

State = Literal["loading", "up", "slow", "down"]
Answers = list[tuple[Guess, ...] | None]

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_FAILURES_IN_A_ROW = 2
# Bulk work waits this many times as long as a suggestion does.
_PATIENCE = 30
_TROUBLES: dict[State, str] = {"loading": "is still loading", "up": "", "slow": "is too slow to wait for"}


def cause_of(error: Exception) -> str:
    """Completes "The base model …". Another program's message may quote a text or a secret, so only its type shows."""
    return shorten(redact(str(error)), 200) if isinstance(error, RecommenderError) else f"raised {type(error).__name__}"


class Call:
    """Items on their way through the base. `keep` gets each batch's answers, even after nobody waits any more.

    It returns the slower part of its work, which runs once a waiting request has gone on.
    """

    def __init__(self, items: Sequence[Item], keep: Callable[[Sequence[Item], Answers], Callable[[], None]]) -> None:
        self.items, self.keep = items, keep
        self.answered, self.refusal = 0, ""
        self.is_done = not items
        self.progress = threading.Semaphore(0)


class Guard:
    """One per configured base. Calls run on threads of their own, which a base that hangs cannot keep from exiting.

    Only a base that is up is waited for. Any other gets one call at a time, after a growing pause, until it recovers.
    """

    def __init__(self, settings: BaseSettings) -> None:
        self.settings = settings
        self.state: State = "loading"
        self.calls = 0
        self._base: Base | None = None
        self._cause, self._pause, self._resting_until = "", 0.0, 0.0
        self._running, self._is_closed = 0, False
        self._changed, self._loading = threading.Condition(), threading.Lock()
        self._turns = threading.Semaphore(settings.concurrency)

    @property
    def trouble(self) -> str:
        """Completes "The base model …", or is empty."""
        return _TROUBLES.get(self.state, self._cause)

    def status(self, *, with_usage: bool) -> str:
        """The usage is that of all workspaces together. A base may word its own, in an attribute `usage`."""
        state = f"{self.state}: it {self.trouble}" if self.state == "down" else self.state
        return f"{state} ({getattr(self._base, 'usage', f'{self.calls:,} calls made')})" if with_usage else state

    def base(self) -> Base:
        with self._loading:
            if self._base is None:
                self._base = self.settings.load()
                self.state = "up"
            return self._base

    def load_soon(self) -> None:
        with self._changed:
            self._running += 1
        self._spawn(Call([], lambda *_: lambda: None), Brief("text", ()), None)

    def start(self, call: Call, brief: Brief, learnt: Base | None = None) -> None:
        """`learnt` is the project's own successor of the base, if it has one."""
        with self._changed:
            is_resting = self.state in ("slow", "down") and (self._running or time.monotonic() < self._resting_until)
            if call.is_done or is_resting or self._is_closed:
                call.is_done = True
                return
            self._running += 1
        self._spawn(call, brief, learnt)

    def wait(self, call: Call, count: int, deadline: float, *, patient: bool = False) -> None:
        """Until `count` items are answered, the call stalls for `timeout`, or the monotonic clock reads `deadline`."""
        timeout = self.settings.timeout * (_PATIENCE if patient else 1)
        while call.answered < count and not call.is_done and (patient or self.state in ("loading", "up")):
            left = deadline - time.monotonic()
            if not call.progress.acquire(timeout=max(0, min(left, timeout))):
                if left > timeout and self.state in ("loading", "up"):
                    self.state = "slow"
                return

    def close(self) -> None:
        """Gives running calls a moment, because torch aborts a process that ends under it."""
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._running, timeout=5)

    def _spawn(self, call: Call, brief: Brief, learnt: Base | None) -> None:
        threading.Thread(target=self._run, args=(call, brief, learnt), name="base", daemon=True).start()

    def _run(self, call: Call, brief: Brief, learnt: Base | None) -> None:
        try:
            base, size = learnt or self.base(), self.settings.batch
            for start in range(0, len(call.items), size):
                if self._is_closed:
                    break
                items = call.items[start : start + size]
                finish = call.keep(items, self._predict(base, items, brief))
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

    def _predict(self, base: Base, items: Sequence[Item], brief: Brief) -> Answers:
        with self._turns:
            if self.state != "up":
                return self._attempt(base, items, brief)
            with suppress(Exception):
                return self._attempt(base, items, brief)
            # One more try hides a dropped connection. Going item by item keeps one bad text from costing all.
            answers: Answers = []
            has_answered = False
            for item in items:
                try:
                    answers += self._attempt(base, [item], brief)
                    has_answered = True
                except UnsupportedError:
                    raise
                except Exception:
                    answers.append(None)
                    if not has_answered and len(answers) == min(len(items), _FAILURES_IN_A_ROW):
                        raise
            return answers

    def _attempt(self, base: Base, items: Sequence[Item], brief: Brief) -> Answers:
        self.calls += 1
        start = time.monotonic()
        answers = checked(base.predict(items, brief), items)
        self.state = "up" if time.monotonic() - start <= self.settings.timeout else "slow"
        self._pause = 0
        return answers

    def _fail(self, error: Exception) -> None:
        cause = cause_of(error) if self._base else f"could not be loaded: {shorten(redact(str(error)), 200)}"
        if (self.state, self._cause) != ("down", cause):
            details = None if isinstance(error, RecommenderError) else error
            logger.error("The %s base %s. The memory answers meanwhile.", self.settings.kind, cause, exc_info=details)
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        self.state, self._cause, self._resting_until = "down", cause, time.monotonic() + self._pause
