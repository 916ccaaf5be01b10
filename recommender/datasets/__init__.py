"""Reads labelled files into entries, and writes a project's labels back to files."""
