"""The built-in models, which learn on our own vectors. One is the base where none is wrapped, and else a helper."""

from recommender.heads.committee import Committee
from recommender.heads.protocol import Head
from recommender.heads.ridge import Ridge
from recommender.heads.sparse import Sparse

__all__ = ["Committee", "Head", "Ridge", "Sparse"]
