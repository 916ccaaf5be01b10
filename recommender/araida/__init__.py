"""Araida: a memory of human decisions, joined to a base by a learnt gate. docs/method.md describes the parts."""

from recommender.araida.learner import Learner
from recommender.araida.model import Method
from recommender.araida.snapshot import Snapshot

__all__ = ["Learner", "Method", "Snapshot"]
