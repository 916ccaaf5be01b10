"""Keeps a learner in step with a project's label log, and runs it over documents."""
