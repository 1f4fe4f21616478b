"""Scores new rows with a saved model, and adapts it to new sites."""
