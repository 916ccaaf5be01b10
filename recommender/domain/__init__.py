"""Plain typed values that every other folder shares: documents, labels, units, suggestions and limits."""
