"""One adapter per platform. Each converts formats and offsets once, and knows nothing of vectors or models."""
