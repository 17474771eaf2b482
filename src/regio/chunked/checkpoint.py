"""The folder in which a call keeps its work, named after all that decides its result."""

from __future__ import annotations

import logging
import shutil
from pathlib import Path
from typing import Any

import dask
import numpy as np
from dask.base import compute, tokenize
from dask.delayed import delayed

from .. import __version__
from ..compute import to_host
from ..compute.blocks import is_lazy
from ..io.lazy import file_identity
from .budget import Budget, active_client

_PREFIX = "work-"


def folder_for(checkpoint: Path, call: Any, budget: Budget) -> Path:
    """Return the folder of a call, given as its arrays and settings in nested lists and dictionaries."""
    limits = [dask.config.get(f"regio.{name}", None) for name in ("max-memory", "block-voxels")]
    return checkpoint / f"{_PREFIX}{tokenize(__version__, limits, _identity(call, budget))}"


def enter(folder: Path) -> None:
    """Say if a call goes on with earlier work, and remove that of other calls if that is asked for."""
    if folder.exists():
        logging.getLogger("regio.checkpoint").info("going on from where an earlier run stopped")
    if dask.config.get("regio.discard-other-work", False):
        for other in set(folder.parent.glob(f"{_PREFIX}*")) - {folder}:
            shutil.rmtree(other, ignore_errors=True)


def _identity(value: Any, budget: Budget) -> Any:
    if isinstance(value, dict):
        return {name: _identity(item, budget) for name, item in value.items()}
    if isinstance(value, list):
        return [_identity(item, budget) for item in value]
    if not is_lazy(value):
        return _content(value) if hasattr(value, "dtype") else value
    if (identity := file_identity(value)) is not None:
        return identity
    # Dask's own name for an array may be random, or stay the same when its store is rewritten.
    options = {} if active_client() else {"num_workers": budget.blocks}
    return compute(*map(delayed(_content), value.to_delayed().ravel()), **options), value.chunks


def _content(array: Any) -> str:
    return tokenize(np.ascontiguousarray(to_host(array)))
