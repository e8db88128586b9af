"""Keeps rare tokens, such as a customer's address or password, out of a model's parameters."""

MIN_TEXTS = 5
"""The distinct texts that must contain an n-gram or a subword token before the model learns a weight for it.

N-grams overlap, so anyone who can list a model's rare ones can chain them back into the words that they came from.
"""
