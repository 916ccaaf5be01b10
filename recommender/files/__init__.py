"""Files as people have them, read into entries and written back."""
