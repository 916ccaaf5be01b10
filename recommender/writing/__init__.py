"""Suggests text in place of labels: proposers make candidates, and a composer learns to rank them."""
