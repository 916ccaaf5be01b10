"""Decides what experts label: the queue, its budget, the audit, and the error bound on the rest."""
