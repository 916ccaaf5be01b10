"""Triage: which units the machine will probably get wrong, and so should go to an expert."""

from recommender.triage.eat import CalibratedEat, Eat, PrintedEat

__all__ = ["CalibratedEat", "Eat", "PrintedEat"]
