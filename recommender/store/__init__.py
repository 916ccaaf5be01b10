"""Everything that is kept: the label log, served suggestions, snapshots, and the cache of vectors."""
