"""The results of a finished study, and their writers."""
