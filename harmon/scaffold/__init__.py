"""Drafts a study file for ``harmon init``."""
