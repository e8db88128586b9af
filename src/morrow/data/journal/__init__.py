"""The journal: a SQLite file of the answers that a server gave, and of the true labels that came later."""
