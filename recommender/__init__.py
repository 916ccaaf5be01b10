"""An annotation recommender for INCEpTION and Label Studio that remembers human decisions."""
