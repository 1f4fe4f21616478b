"""A study's rows, exclusions and folds."""
