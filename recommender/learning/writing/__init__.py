"""Suggests texts in place of labels: a proposer makes candidates, and the text learner ranks them."""
