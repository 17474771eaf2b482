"""Running the jobs of a command, one after another."""

from __future__ import annotations

import time
from functools import cache, partial

from ..io.locks import claimed
from ..io.output import check_apart, staged
from .jobs import Job, Plan, Request, plan
from .ledger import Identify, Record, input_fingerprint, job_key
from .outputs import check_absent, check_output
from .solving import solved
from .table import Table
from .terminal import Progress, explain, note, say
from .wording import summary


def run(request: Request) -> int:
    """Do what a command asks and return its exit status. Only a batch survives a failing input."""
    work = plan(request)
    _check(request, work)
    if work.is_batch or request.resume:
        with claimed(filter(None, [work.table])):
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
    outputs += [("csv", work.table)] if work.table else []
    inputs = {path for job in work.jobs for path in (job.source, *job.arrays.values())}
    check_apart((path for _, path in outputs), inputs.union(filter(None, [request.settings_file])))
    for kind, path in outputs:
        check_output(kind, path)


def _run_job(
    job: Job, request: Request, progress: Progress, record: Record | None = None, keep_rows: bool = False
) -> None:
    start = time.perf_counter()
    with solved(job, request, progress, keep_rows) as products, staged(job.outputs) as drafts:
        for kind, draft in drafts.items():
            progress.show(f"writing the {kind}", 0.9)
            products.write(kind, draft)
        if record is not None:
            if keep_rows:
                record.notes["rows"] = products.rows()
            record.save({job.outputs[kind]: draft for kind, draft in drafts.items()})
        line = summary(products, time.perf_counter() - start)  # a lazy mask goes with its workspace
    for warning in products.result.warnings:
        note(f"Warning: {job.title}: {warning}")
    say(line)


def _run_batch(request: Request, work: Plan) -> int:
    table = None if work.table is None else Table(work.table, request, work.jobs)
    identify = cache(input_fingerprint)
    num_segmented = num_failed = 0
    with Progress(len(work.jobs)) as progress:
        for job in work.jobs:
            progress.begin(job.title)
            try:
                with claimed(job.outputs.values()):
                    num_segmented += _resume_job(job, request, progress, identify, table)
            except BrokenPipeError:
                raise
            except Exception as error:  # Whatever one input does, the others get their turn.
                num_failed += 1
                cause = explain(error)
                cause = cause if cause.startswith(repr(job.title)) else f"{job.title}: {cause}"
                kept = " The table keeps its earlier rows." if table and table.has_rows(job) else ""
                note(f"Error: {cause}{kept}")

    if table:
        table.save()
    if len(work.jobs) > 1:
        num_skipped = len(work.jobs) - num_segmented - num_failed
        say(f"{num_segmented} segmented, {num_skipped} skipped, {num_failed} failed")
    return 1 if num_failed else 0


def _resume_job(
    job: Job, request: Request, progress: Progress, identify: Identify, table: Table | None
) -> bool:
    """Run a job of a batch unless it is done, and return whether it ran."""
    record = Record(job.outputs["mask"], cache(partial(job_key, job, identify)))
    has_rows = table is None or "rows" in record.notes
    is_done = not request.force and has_rows and all(map(record.holds, job.outputs.values()))
    if is_done:
        say(f"{job.title} -> {job.outputs['mask']}: skipped, already done")
    else:
        for path in () if request.force else job.outputs.values():
            record.check_replaceable(path)
        _run_job(job, request, progress, record, keep_rows=table is not None)
    if table:
        table.put(job, record.notes["rows"])
    return not is_done
