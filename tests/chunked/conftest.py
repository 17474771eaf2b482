import pytest


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, request):
    """Use the smallest blocks there are, so that modest images have many."""
    dask = pytest.importorskip("dask", reason="needs Dask: install regio[dask]")
    from regio.chunked.budget import SMALLEST_BLOCK

    request.getfixturevalue("no_stray_computing")
    with dask.config.set({"regio.block-voxels": SMALLEST_BLOCK, "temporary-directory": tmp_path / "scratch"}):
        yield


@pytest.fixture
def lazy():
    """Return an array as Dask's, in chunks that fit no block."""
    import dask.array as da

    return lambda array, chunks=37: da.from_array(array, chunks)


@pytest.fixture
def copied():
    """Make a new workspace the one in use, and return how an array gets there."""
    from regio.chunked.budget import Budget
    from regio.chunked.workspace import Workspace
    from regio.compute.blocks import use_blocks

    work = Workspace(Budget.of(1, None))
    work.open(None)
    with use_blocks(work):
        yield work.copied
