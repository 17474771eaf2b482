"""Images that do not fit in memory: the same job, on Dask arrays that are kept in Zarr between passes.

No model, solver or automatic choice is written here. `workspace` serves `regio.compute.blocks`, and
`passes` and `components` hold the two algorithms that differ in blocks.
"""

from .job import workspace_for

__all__ = ["workspace_for"]
