"""Tells people who sent an item to the expert queue, and what submitting it means."""

from collections.abc import Callable

from recommender.domain.documents import FLAG
from recommender.store.pool import DocumentState

# How exports name the causes.
CAUSES = {"model": "machine unsure", "person": "person asked", "lead": "lead sent", "audit": "audit"}

_AUDIT = "This is an audit, a random check of the machine. Its suggestion is hidden, so that it cannot sway you."


def why_queued(state: DocumentState, name_of: Callable[[str], str]) -> str:
    """Return who sent a document to the queue, and why. `name_of` returns what people call an author."""
    if state.asker is not None:
        why = f"{name_of(state.asker)} asked for an expert."
    elif state.cause == "model":
        why = f"The machine is unsure. {state.reason}".rstrip()
    else:
        why = "" if state.cause == "audit" else state.reason
    return f"{why} {_AUDIT}".lstrip() if state.audit else why


def notice_of(why: str, *, has_experts: bool) -> str:
    """Return what the platform shows on a document in the queue. The request does not say who is looking."""
    if has_experts:
        return f"{FLAG}: {why} Label it as usual. It stays in the expert queue until an expert submits it."
    return f"{FLAG}: {why} Submitting it settles it, unless you ask for an expert."
