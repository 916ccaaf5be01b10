"""Replays labelled files through a real project, and reports how the suggestions fared."""
