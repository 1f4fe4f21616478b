"""The commands that manage the store and a shared Dask cluster."""
