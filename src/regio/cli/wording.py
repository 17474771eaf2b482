"""Results and file headers, in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..io import Header
    from .outputs import Products
    from .regions import RegionProducts
    from .series import FrameStack

_BEYOND_DOUBT = 0.85  # a confidence


def counted(number: int, noun: str) -> str:
    """Return ``1 object`` or ``1,200 objects``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(products: Products | RegionProducts | FrameStack, seconds: float) -> str:
    """Return the size of the object, the time taken, and why the run stopped."""
    from ..export.grids import voxel_size
    from .regions import RegionProducts
    from .series import FrameStack

    if isinstance(products, RegionProducts):
        task, table = products.task, products.table
        shares = ", ".join(
            f"{name} {100 * share:.3g}%" for name, share in zip(table["name"], table["fraction"], strict=True)
        )
        sure = (
            f", confidence {products.result.confidence:.2f}"
            if "features" not in products.result.settings
            else ""
        )
        return f"{task.title} -> {task.outputs['mask']}: {shares}, {seconds:.1f} s{sure}"
    if isinstance(products, FrameStack):
        task, sizes = products.task, products.sizes
        frames = counted(len(sizes), "page" if products.is_document else "frame")
        size = f"{min(sizes):,} to {max(sizes):,} voxels"
        return f"{task.title} -> {task.outputs['mask']}: {frames} of {size}, {seconds:.1f} s"
    task, result = products.task, products.result
    voxels = int(result.mask.sum())
    each, power, unit = voxel_size(result.geometry)
    size = counted(voxels, "pixel" if power == 2 else "voxel")
    share = f"{100 * voxels / math.prod(result.geometry.shape):.3g}%"
    if unit == "px":
        size = f"{size} ({share})"
    else:
        amount = voxels * each
        size = f"{amount:{',.0f' if amount >= 1000 else '.4g'}} {unit}^{power} ({size}, {share})"
    if products.has_parts:
        size += f" in {counted(int(products.labels.max()), 'object')}"
    stop = f"{result.stop_reason} after {counted(result.num_iter, 'iteration')}"
    if result.stop_reason == "nothing":
        stop = "nothing found"
    sure = "" if result.confidence is None else f", confidence {result.confidence:.2f}"
    return f"{task.title} -> {task.outputs['mask']}: {size}, {seconds:.1f} s, {stop}{sure}"


def reading(products: Products | RegionProducts | FrameStack) -> dict[str, str]:
    """Return the hints that name how a task was read; none if it is a series, prompted or empty."""
    result = getattr(products, "result", None)
    if (
        result is None
        or result.settings.get("search", {}).get("type") != "Reading"
        or result.stop_reason in ("nothing", "flat")
    ):
        return {}
    return {name: result.settings[name] for name in ("foreground", "objects")}


def other_readings(products: Products | RegionProducts | FrameStack) -> str | None:
    """Return a sentence on the options that give other readings, if the one taken is not beyond doubt."""
    from ..export.text import hint_options

    result, taken = getattr(products, "result", None), reading(products)
    if not (result and taken and result.alternatives and result.confidence < _BEYOND_DOUBT):
        return None
    others = ", or ".join(map(hint_options, result.alternatives))
    return f"Read as {hint_options(taken)}. For another reading, try {others}."


def header_lines(header: Header) -> Iterator[str]:
    """Yield what ``regio info`` prints."""
    facts = [
        ("format", header.format),
        ("axes", header.axes),
        ("shape", " x ".join(map(str, header.shape))),
        ("type", f"{header.dtype.name}{', RGB' if header.rgb else ''}"),
    ]
    if header.spacing is None:
        facts.append(("spacing", "unknown"))
    else:
        sides = " x ".join(f"{side:.6g}" for side in header.spacing)
        facts.append(("spacing", f"{sides} {header.units or '(no unit)'}"))
    if header.affine is not None:
        origin = ", ".join(f"{coordinate:.6g}" for coordinate in header.affine[:3, 3])
        facts.append(("orientation", f"{header.orientation}, first voxel at RAS ({origin})"))
    facts.append(("order", f"--box, --point and --spacing take {','.join(header.spatial_axes)}"))
    if header.frames > 1:
        facts.append(
            ("frames", f"{header.frames}; segmented into one stack, unless --frame N or --frame all is given")
        )
    if len(header.series) > 1:
        facts += [(f"series {index}", line) for index, line in enumerate(header.series)]
    facts += [("note", line) for line in (header.problem, *header.notes) if line]
    for name, value in facts:
        yield f"{name + ':':13}{value}"
