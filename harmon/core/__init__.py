"""Arrays, errors, stored state and units of work, which every other package uses."""
