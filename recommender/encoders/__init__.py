"""Text to vectors, cached."""
