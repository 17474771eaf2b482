"""Images that do not fit in memory: the same job, on arrays that are read block by block on Dask.

`arrays` gives the core an array that it can treat as NumPy's, and each reduction of one is a pass of a
`workspace` over its blocks. `stencils`, `turns` and `parts` apply the core's `streamable` functions to
blocks. No model, solver or automatic choice is written here.
"""

from .job import ChunkedJob, ChunkedPartitionJob, lazy_labels, namespace_for

__all__ = ["ChunkedJob", "ChunkedPartitionJob", "lazy_labels", "namespace_for"]
