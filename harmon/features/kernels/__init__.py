"""Numba kernels. They do not validate their arguments; their callers do.

A region is passed as `voxel_indices`, into a flattened box with a one-voxel border of background, so that each
direction is a constant offset. `offsets[0]` is 1, and the others come in groups of three consecutive values.
Indices are cast to unsigned types to skip Numba's check for negative indices.
"""
