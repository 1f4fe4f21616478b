"""Splits, nested evaluation, metrics and the ranking of cells."""
