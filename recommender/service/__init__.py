"""The web service: routes, the learners that it keeps, and its background work."""
