"""Read images with their geometry, and write results on the same grid.

Each format has a module of its own, imported with its library when a file needs it.
"""

from .header import Header, Source
from .limits import TooLargeError, max_voxels
from .output import atomic, check_target
from .prompts import read_mask, read_membership, read_seeds
from .reading import describe, read
from .writing import Kind, check_writable, write

__all__ = [
    "Header",
    "Kind",
    "Source",
    "TooLargeError",
    "atomic",
    "check_target",
    "check_writable",
    "describe",
    "max_voxels",
    "read",
    "read_mask",
    "read_membership",
    "read_seeds",
    "write",
]
