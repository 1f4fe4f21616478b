"""Matplotlib layout and plot types that the sections have in common."""
