"""The built-in models, which learn on our own vectors. One is the base where none is wrapped, and else a helper."""

from recommender.learning.heads.committee import Committee
from recommender.learning.heads.protocol import Head
from recommender.learning.heads.ridge import Ridge
from recommender.learning.heads.sentences import Sentences
from recommender.learning.heads.sparse import Sparse

__all__ = ["Committee", "Head", "Ridge", "Sentences", "Sparse"]
