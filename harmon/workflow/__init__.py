"""Plans a study's units and runs its stages in order."""
