"""INCEpTION's external recommender protocol."""
