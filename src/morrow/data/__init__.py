"""The corpus, its periods, and the readers that make it."""
