import pytest


@pytest.fixture(autouse=True)
def small_blocks(tmp_path):
    """Use the smallest blocks there are, so that modest images have many."""
    dask = pytest.importorskip("dask", reason="needs Dask: install regio[dask]")
    from regio.chunked.budget import SMALLEST_BLOCK

    with dask.config.set({"regio.block-voxels": SMALLEST_BLOCK, "temporary-directory": tmp_path / "scratch"}):
        yield


@pytest.fixture
def lazy():
    """Return an array as Dask's, in chunks that fit no block."""
    import dask.array as da

    return lambda array, chunks=37: da.from_array(array, chunks)


@pytest.fixture
def streamed():
    """The namespace of a new workspace."""
    from regio.chunked.budget import Budget
    from regio.chunked.namespace import Namespace
    from regio.chunked.workspace import Workspace

    work = Workspace(Budget.of(1, None))
    work.open(None)
    return Namespace(work)
