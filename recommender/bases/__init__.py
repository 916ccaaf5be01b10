"""Base recommenders: the models that the memory corrects."""

from recommender.bases.committee import Committee
from recommender.bases.protocol import Base, Fitted, LearningBase
from recommender.bases.ridge import Ridge

__all__ = ["Base", "Committee", "Fitted", "LearningBase", "Ridge"]
