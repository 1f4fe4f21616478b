"""Intensity normalization: `methods` is the registry, `summarizer` reads the scans, and `learning` fits the maps."""
