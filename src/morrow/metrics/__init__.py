"""Scores, and intervals that respect time."""
