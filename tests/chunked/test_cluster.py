"""A real cluster of worker processes, on loopback."""

import os
from pathlib import Path

import numpy as np
import pytest
from synthetic import shaded

import regio
from regio import Gaussian
from regio.cli import main


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs Dask's distributed: install regio[dask]")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "workers"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options) as local:
        yield local


def test_a_worker_that_dies_midway_changes_nothing(cluster, lazy, tmp_path, monkeypatch):
    from distributed import Client

    from regio.chunked.workspace import Workspace

    image = lazy(shaded((64, 72, 90))[0])
    expected = regio.segment(image, model=Gaussian(10))
    run, died, driver = Workspace.run, tmp_path / "died", os.getpid()

    def with_a_death(work, task, *more):
        def fatal(box, *chunk):
            answer = task(box, *chunk)  # its files are written, and the scheduler has not heard
            if task.__name__ == "solve_block" and box[0].start and not died.exists():
                assert os.getpid() != driver
                died.touch()
                os._exit(9)
            return answer

        return run(work, fatal, *more)

    with monkeypatch.context() as patch, Client(cluster):
        patch.setattr(Workspace, "run", with_a_death)
        result = regio.segment(image, model=Gaussian(10))
        membership = result.membership.compute()
    assert died.exists()
    np.testing.assert_array_equal(membership, expected.membership)
    assert result.energy == expected.energy

    monkeypatch.chdir(tmp_path)
    np.save("in.npy", image.compute())
    address, tasks_before = cluster.scheduler_address, cluster.scheduler.n_tasks
    assert main(["segment", "in.npy", "-o", "out.zarr", "--window", "10", "--scheduler", address]) == 0
    assert cluster.scheduler.n_tasks > tasks_before
    np.testing.assert_array_equal(regio.read(Path("out.zarr")).array > 0, expected.mask)
