"""Read images with their geometry, and write results on the same grid.

Each format has a module of its own, imported with its library when a file needs it.
"""

from .channels import as_channels
from .frames import Frames
from .header import Header, Source
from .limits import TooLargeError, max_voxels
from .output import atomic, check_target
from .pages import Page, list_pages, write_ink
from .prompts import read_labels, read_mask, read_membership, read_regions, read_seeds
from .reading import describe, read
from .writing import Kind, check_writable, write, write_frames

__all__ = [
    "Frames",
    "Header",
    "Kind",
    "Page",
    "Source",
    "TooLargeError",
    "as_channels",
    "atomic",
    "check_target",
    "check_writable",
    "describe",
    "list_pages",
    "max_voxels",
    "read",
    "read_labels",
    "read_mask",
    "read_membership",
    "read_regions",
    "read_seeds",
    "write",
    "write_frames",
    "write_ink",
]
