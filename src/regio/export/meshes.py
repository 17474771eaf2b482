"""The surface of a volume's object, in world coordinates."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from skimage.measure import marching_cubes

from ..core.components import bounding_box
from ..core.configuration import validated
from ..image import Array, Geometry
from ..io import atomic
from ..io.space import as_viewers_place
from .formats import check_decimation, check_export, check_shape
from .grids import sides_of, to_world, unpack
from .smoothing import face_directions, smooth_boundary

if TYPE_CHECKING:
    from ..result import Result

MaxFaces: TypeAlias = Annotated[int, Meta(ge=4, description="a whole number of at least 4")]


class Mesh(NamedTuple):
    """A closed surface of triangles.

    Attributes:
        vertices: One row of coordinates per vertex.
        faces: Three vertex numbers per triangle, anticlockwise seen from outside.
    """

    vertices: NDArray[Any]
    faces: NDArray[Any]


def mesh(
    result: Result | Array,
    *,
    geometry: Geometry | None = None,
    world: bool = True,
    max_faces: int | None = None,
) -> Mesh:
    """Return the smooth, closed surface of an object in a volume.

    Args:
        result: A result or a mask. If it is empty, so is the mesh.
        geometry: The grid of a bare mask.
        world: Give (x, y, z) in the image's units: RAS if it has an affine, otherwise index
            times spacing. If False, give array indices.
        max_faces: Decimate to about this many triangles, by quadric error. Needs ``regio[mesh]``.
    """
    max_faces = validated("max_faces", max_faces, MaxFaces | None)
    values, geometry = unpack(result, geometry)
    check_shape("mesh", values.shape)
    if not values.any():
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32))
    box = bounding_box(values)
    # The padding closes the surface where the object touches the border.
    mask = np.pad(values[box] != 0, 1)
    # At 0.5 exactly, cells with diagonal voxels are ties, which neighbouring cells break differently.
    vertices, faces, _, _ = marching_cubes(mask, 0.45, gradient_direction="ascent")
    vertices, outward = face_directions(vertices, mask)
    vertices += [side.start - 1 for side in box]
    links = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    vertices = smooth_boundary(vertices, outward, links, values.shape, rounds=8)
    matrix, origin = to_world(geometry)
    if max_faces is not None and len(faces) > max_faces:
        vertices, faces = _decimated(vertices, faces, sides_of(geometry), max_faces)
    if not world:
        return Mesh(vertices, faces)
    mirrored = np.linalg.det(matrix) < 0
    return Mesh(vertices @ matrix.T + origin, faces[:, ::-1].copy() if mirrored else faces)


def _decimated(vertices: NDArray[Any], faces: NDArray[Any], sides: NDArray[Any], count: int) -> Mesh:
    check_decimation()
    from fast_simplification import simplify

    # The library's tolerances are absolute, so the unit is the finest voxel side.
    scale = sides / sides.min()
    vertices, faces = simplify(vertices * scale, faces, target_count=count)[:2]
    return Mesh(vertices / scale, faces)


def write_mesh(
    path: str | PathLike[str],
    result: Result | Array,
    *,
    geometry: Geometry | None = None,
    max_faces: int | None = None,
) -> None:
    """Write the `mesh` of a result or mask as STL, PLY or OBJ, by the suffix of `path`.

    That of a NIfTI image is in millimetres whatever the file's unit, as 3D Slicer and ITK show the image.
    """
    suffix = check_export("mesh", path)
    from trimesh import Trimesh

    values, geometry = unpack(result, geometry)
    geometry = as_viewers_place(geometry)
    surface: Any = Trimesh(*mesh(values, geometry=geometry, max_faces=max_faces), process=False)
    # Without this comment 3D Slicer takes the coordinates for LPS and turns the surface round.
    comment = "regio SPACE=RAS" if geometry.affine is not None else "regio"
    if suffix == ".obj":
        finest = np.linalg.norm(to_world(geometry)[0], axis=0).min()
        digits = max(8, 6 - int(np.log10(finest)))  # They are decimal places, and voxels may be 1e-10 m.
        content = (
            f"# {comment}\n"
            if surface.is_empty
            else surface.export(file_type="obj", header=comment, digits=digits)
        ).encode()
    elif suffix == ".ply":
        content = surface.export(file_type="ply").replace(
            b"\nelement", f"\ncomment {comment}\nelement".encode(), 1
        )
    else:
        content = comment.encode().ljust(80) + surface.export(file_type="stl")[80:]
    with atomic(path) as partial:
        partial.write_bytes(content)
