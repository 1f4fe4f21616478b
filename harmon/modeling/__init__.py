"""Selectors, models, the search over their settings, and the fitted pipeline."""
