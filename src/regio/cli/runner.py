"""Running the jobs of a command, one after another."""

from __future__ import annotations

import time
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from .. import export
from .jobs import Job, Plan, Request, plan
from .ledger import Record, digest, input_fingerprint, job_key
from .outputs import check_absent, check_apart, check_output, staged
from .solving import solved
from .terminal import Progress, explain, note, say
from .wording import summary


def run(request: Request) -> int:
    """Do what a command asks and return its exit status. Only a batch survives a failing input."""
    work = plan(request)
    _check(request, work)
    if work.is_batch or request.resume:
        return _run_batch(request, work)
    (job,) = work.jobs
    if not request.force:
        for path in job.outputs.values():
            check_absent(path)
    with Progress(1) as progress:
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
    table_record = work.table and _table_record(work.table, request, work)
    identify = cache(input_fingerprint)
    tables: list[dict[str, Any]] = []
    num_skipped = num_failed = 0
    with Progress(len(work.jobs)) as progress:
        for job in work.jobs:
            progress.begin(job.title)
            try:
                record = Record(job.outputs["mask"], job_key(job, identify))
                has_rows = work.table is None or "rows" in record.notes
                if not request.force and has_rows and all(map(record.holds, job.outputs.values())):
                    num_skipped += 1
                    say(f"{job.title} -> {job.outputs['mask']}: skipped, already done")
                else:
                    for path in () if request.force else job.outputs.values():
                        record.check_replaceable(path)
                    _run_job(job, request, progress, record, keep_rows=work.table is not None)
                tables.append(record.notes.get("rows", {}))
            except BrokenPipeError:
                raise
            except Exception as error:  # Whatever one input does, the others get their turn.
                num_failed += 1
                cause = explain(error)
                note(
                    f"Error: {cause}" if cause.startswith(repr(job.title)) else f"Error: {job.title}: {cause}"
                )

    if work.table and table_record and tables:
        with staged({"csv": work.table}) as drafts:
            export.write_csv(drafts["csv"], *tables)
            table_record.save({work.table: drafts["csv"]})
    if len(work.jobs) > 1:
        say(f"{len(tables) - num_skipped} segmented, {num_skipped} skipped, {num_failed} failed")
    return 1 if num_failed else 0


def _table_record(table: Path, request: Request, work: Plan) -> Record:
    """Return the record of a batch's table, which a rerun may extend but not cut short."""
    record = Record(table, digest(asdict(request.settings)))
    sources = sorted({digest(str(job.source.resolve())) for job in work.jobs})
    if not request.force:
        record.check_replaceable(table)
        if set(record.notes.get("sources", ())) - set(sources):
            check_absent(table, ", and has rows of other inputs")
    record.notes["sources"] = sources
    return record
