"""Base recommenders: the models that the memory corrects."""

from recommender.bases.protocol import Base, Fitted, LearningBase
from recommender.bases.ridge import Ridge

__all__ = ["Base", "Fitted", "LearningBase", "Ridge"]
