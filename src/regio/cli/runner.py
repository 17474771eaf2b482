"""Running the tasks of a command, one after another."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ..io.locks import claimed
from ..io.output import check_apart, staged
from . import readings
from .manifest import Record, input_fingerprint, task_key
from .outputs import check_absent, check_options, check_output
from .solving import solved
from .table import Table
from .tasks import TABLES, Plan, Request, Task, plan
from .terminal import Progress, explain, note, say
from .wording import other_readings, reading, summary


def run(request: Request) -> int:
    """Do what a command asks and return its exit status. Only a batch survives a failing input."""
    work = plan(request)
    _check(request, work)
    if work.is_batch or request.resume:
        with claimed(work.tables.values()):
            return _run_batch(request, work)
    (task,) = work.tasks
    with claimed(task.outputs.values()), Progress(1) as progress:
        for path in () if request.force else task.outputs.values():
            check_absent(path)
        progress.begin(task.title)
        _run_task(task, request, progress)
    return 0


def _check(request: Request, work: Plan) -> None:
    """Refuse whatever is wrong with the outputs and does not depend on reading an input."""
    outputs = [item for task in work.tasks for item in task.outputs.items()]
    outputs += work.tables.items()
    check_apart((path for _, path in outputs), _inputs(request, work.tasks))
    check_options(request.settings)
    for kind, path in outputs:
        check_output(kind, path, request.settings)


def _inputs(request: Request, tasks: Iterable[Task]) -> set[Path]:
    paths = {path for task in tasks for path in (task.source, *task.arrays.values())}
    return paths.union(request.settings_files)


def _run_task(
    task: Task,
    request: Request,
    progress: Progress,
    record: Record | None = None,
    tables: Collection[str] = (),
) -> None:
    start = time.perf_counter()
    with solved(task, request, progress, tables) as products, ExitStack() as stack:
        outputs = dict(task.outputs)
        if meshes := getattr(products, "meshes", {}):  # Only now are their names known.
            del outputs["mesh"]
            outputs |= meshes
            check_apart(outputs.values(), _inputs(request, [task]))
            for path in () if request.force else meshes.values():
                (check_absent if record is None else record.check_replaceable)(path)
        drafts = stack.enter_context(staged(outputs))
        for kind, draft in drafts.items():
            progress.show(f"writing the {kind}", 0.9)
            products.write(kind, draft)
        if record is not None:
            record.notes |= {TABLES[kind]: products.rows(kind) for kind in tables}
            record.notes["reading"] = reading(products)
            record.save({outputs[kind]: draft for kind, draft in drafts.items()})
        line = summary(products, time.perf_counter() - start)  # a lazy mask goes with its workspace
    for warning in products.warnings:
        note(f"Warning: {task.title}: {warning}")
    if others := other_readings(products):
        note(f"Note: {task.title}: {others}")
    say(line)


def _run_batch(request: Request, work: Plan) -> int:
    tables = {kind: Table(kind, path, request, work.tasks) for kind, path in work.tables.items()}
    identify = cache(input_fingerprint)
    num_segmented = num_failed = 0
    is_open, read_as = readings.is_open(work.tasks), {}

    @cache
    def asked() -> Request:  # only once there is work to do
        return (
            replace(request, machine=readings.with_usual_reading(work.tasks, request)) if is_open else request
        )

    with Progress(len(work.tasks)) as progress:
        for task in work.tasks:
            progress.begin(task.title)
            try:
                with claimed(task.outputs.values()):
                    record = Record(task.outputs["mask"], cache(partial(task_key, task, identify)))
                    num_segmented += _resume_task(task, record, request.force, asked, progress, tables)
                if record.notes.get("reading"):
                    read_as[task.title] = record.notes["reading"]
            except BrokenPipeError:
                raise
            except Exception as error:  # Whatever one input does, the others get their turn.
                num_failed += 1
                cause = explain(error)
                cause = cause if cause.startswith(repr(task.title)) else f"{task.title}: {cause}"
                has_rows = any(table.has_rows(task) for table in tables.values())
                kept = " The table keeps its earlier rows." if has_rows else ""
                note(f"Error: {cause}{kept}")

    for table in tables.values():
        table.save()
    if is_open and (different := readings.exceptions(read_as)):
        say(different)
    if len(work.tasks) > 1:
        num_skipped = len(work.tasks) - num_segmented - num_failed
        say(f"{num_segmented} segmented, {num_skipped} skipped, {num_failed} failed")
    return 1 if num_failed else 0


def _resume_task(
    task: Task,
    record: Record,
    force: bool,
    asked: Callable[[], Request],
    progress: Progress,
    tables: Mapping[str, Table],
) -> bool:
    """Run a task of a batch unless it is done, and return whether it ran."""
    has_rows = all(table.note in record.notes for table in tables.values())
    is_done = not force and has_rows and all(map(record.holds, task.outputs.values()))
    if is_done:
        say(f"{task.title} -> {task.outputs['mask']}: skipped, already done")
    else:
        for path in () if force else task.outputs.values():
            record.check_replaceable(path)
        _run_task(task, asked(), progress, record, tables)
    for table in tables.values():
        table.put(task, record.notes[table.note])
    return not is_done
