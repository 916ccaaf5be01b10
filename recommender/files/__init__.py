"""Reads and writes plain files: text, tables and checksums. Nothing here knows about labels."""
