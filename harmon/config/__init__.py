"""Reads and validates the study file."""
