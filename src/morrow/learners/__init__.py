"""Learners turn weighted rows of the past into a model."""
