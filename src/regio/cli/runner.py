"""Running the jobs of a command, one after another."""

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
from .jobs import TABLES, Job, Plan, Request, plan
from .ledger import Record, input_fingerprint, job_key
from .outputs import check_absent, check_options, check_output
from .solving import solved
from .table import Table
from .terminal import Progress, explain, note, say
from .wording import other_readings, reading, summary


def run(request: Request) -> int:
    """Do what a command asks and return its exit status. Only a batch survives a failing input."""
    work = plan(request)
    _check(request, work)
    if work.is_batch or request.resume:
        with claimed(work.tables.values()):
            return _run_batch(request, work)
    (job,) = work.jobs
    with claimed(job.outputs.values()), Progress(1) as progress:
        for path in () if request.force else job.outputs.values():
            check_absent(path)
        progress.begin(job.title)
        _run_job(job, request, progress)
    return 0


def _check(request: Request, work: Plan) -> None:
    """Refuse whatever is wrong with the outputs and does not depend on reading an input."""
    outputs = [item for job in work.jobs for item in job.outputs.items()]
    outputs += work.tables.items()
    check_apart((path for _, path in outputs), _inputs(request, work.jobs))
    check_options(request.settings)
    for kind, path in outputs:
        check_output(kind, path, request.settings)


def _inputs(request: Request, jobs: Iterable[Job]) -> set[Path]:
    paths = {path for job in jobs for path in (job.source, *job.arrays.values())}
    return paths.union(filter(None, [request.settings_file]))


def _run_job(
    job: Job, request: Request, progress: Progress, record: Record | None = None, tables: Collection[str] = ()
) -> None:
    start = time.perf_counter()
    with solved(job, request, progress, tables) as products, ExitStack() as stack:
        outputs = dict(job.outputs)
        if meshes := getattr(products, "meshes", {}):  # Only now are their names known.
            del outputs["mesh"]
            outputs |= meshes
            check_apart(outputs.values(), _inputs(request, [job]))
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
        note(f"Warning: {job.title}: {warning}")
    if others := other_readings(products):
        note(f"Note: {job.title}: {others}")
    say(line)


def _run_batch(request: Request, work: Plan) -> int:
    tables = {kind: Table(kind, path, request, work.jobs) for kind, path in work.tables.items()}
    identify = cache(input_fingerprint)
    num_segmented = num_failed = 0
    is_open, read_as = readings.is_open(work.jobs), {}

    @cache
    def asked() -> Request:  # only once there is work to do
        return (
            replace(request, machine=readings.with_usual_reading(work.jobs, request)) if is_open else request
        )

    with Progress(len(work.jobs)) as progress:
        for job in work.jobs:
            progress.begin(job.title)
            try:
                with claimed(job.outputs.values()):
                    record = Record(job.outputs["mask"], cache(partial(job_key, job, identify)))
                    num_segmented += _resume_job(job, record, request.force, asked, progress, tables)
                if record.notes.get("reading"):
                    read_as[job.title] = record.notes["reading"]
            except BrokenPipeError:
                raise
            except Exception as error:  # Whatever one input does, the others get their turn.
                num_failed += 1
                cause = explain(error)
                cause = cause if cause.startswith(repr(job.title)) else f"{job.title}: {cause}"
                has_rows = any(table.has_rows(job) for table in tables.values())
                kept = " The table keeps its earlier rows." if has_rows else ""
                note(f"Error: {cause}{kept}")

    for table in tables.values():
        table.save()
    if is_open and (different := readings.exceptions(read_as)):
        say(different)
    if len(work.jobs) > 1:
        num_skipped = len(work.jobs) - num_segmented - num_failed
        say(f"{num_segmented} segmented, {num_skipped} skipped, {num_failed} failed")
    return 1 if num_failed else 0


def _resume_job(
    job: Job,
    record: Record,
    force: bool,
    asked: Callable[[], Request],
    progress: Progress,
    tables: Mapping[str, Table],
) -> bool:
    """Run a job of a batch unless it is done, and return whether it ran."""
    has_rows = all(table.note in record.notes for table in tables.values())
    is_done = not force and has_rows and all(map(record.holds, job.outputs.values()))
    if is_done:
        say(f"{job.title} -> {job.outputs['mask']}: skipped, already done")
    else:
        for path in () if force else job.outputs.values():
            record.check_replaceable(path)
        _run_job(job, asked(), progress, record, tables)
    for table in tables.values():
        table.put(job, record.notes[table.note])
    return not is_done
