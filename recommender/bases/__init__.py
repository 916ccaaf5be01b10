"""Bases: the models that the memory corrects. docs/bases.md lists the built-in kinds, and docs/plugins.md adds one."""

from recommender.bases.protocol import Base, Brief, Guess, Guesses, Item, LearningBase, Lesson
from recommender.bases.settings import BaseSettings

__all__ = ["Base", "BaseSettings", "Brief", "Guess", "Guesses", "Item", "LearningBase", "Lesson"]
