"""``regio measure``: the tables of a label image that was made elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .. import export, io
from ..errors import InputError
from ..export.tables import joined, with_origin
from ..io.locks import claimed
from ..io.output import check_apart, staged
from .outputs import check_absent
from .requests import parsed
from .tasks import TABLES, describe
from .terminal import note, say
from .wording import counted


def measure_files(image: Path, labels: Path, force: bool, **given: Any) -> None:
    """Write the tables that are asked for. The other options are those of `read`."""
    outputs = {kind: Path(given.pop(kind)) for kind in TABLES if kind in given}
    if not outputs:
        raise InputError("There is nothing to write. Pass --csv, --summary or both.")
    check_apart(outputs.values(), [image, labels])
    frame = given.pop("frame", None)
    options = parsed(given)
    num_frames = describe(image, options).frames
    frames = range(num_frames) if frame is None and num_frames > 1 else [frame]
    tables: dict[str, list[Any]] = {kind: [] for kind in TABLES}
    with claimed(outputs.values()):
        for path in () if force else outputs.values():
            check_absent(path)
        for frame in frames:
            values = io.read(image, frame=frame, **options)
            if frame == frames[0]:
                for path in outputs.values():
                    io.check_target(path, values.geometry)
                for remark in values.source.notes:
                    note(f"Note: {image.name}: {remark}")
            objects = io.read_labels(labels, values, frame=frame)
            totals = export.summarise(objects, geometry=values.geometry)
            tables["csv"].append(with_origin(export.measure(values, objects), image.name, frame))
            tables["summary"].append(with_origin(totals, image.name, frame))
        with staged(outputs) as drafts:
            for kind, draft in drafts.items():
                export.write_csv(draft, joined(tables[kind]))
    count = counted(sum(joined(tables["summary"])["count"]), "object")
    within = f" in {len(frames)} frames" if len(frames) > 1 else ""
    say(f"{image.name} -> {', '.join(map(str, outputs.values()))}: {count}{within}")
