"""Fit regio's weights: python -m fitting [prompted | unprompted | objects] [--without FOLD]

The same data, libraries and kind of processor give the same bytes, on any number of cores.
"""

import argparse
import os
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
WORK = ROOT / "build" / "fit"
JOBS = ("prompted", "unprompted", "objects")


def main():
    # BLAS's sums could depend on its threads. Workers inherit this, and it has to precede NumPy.
    os.environ.update(
        dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    )
    import numpy as np

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=JOBS, help="by default, all")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the data sets")
    parser.add_argument("--work", type=Path, default=WORK, help="for all but the shipped weights")
    parser.add_argument("--without", type=int, help="the number of one of the job's FOLDS, from 0")
    parser.add_argument("--resume", action="store_true", help="start from the first phase of an earlier run")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder: give the data sets with --data")
    recipes = {job: import_module(f"fitting.{job}.recipe") for job in JOBS if given.job in (None, job)}
    if not all(given.without in (None, *range(len(recipe.FOLDS))) for recipe in recipes.values()):
        parser.error(f"there is no fold {given.without}")

    for job, recipe in recipes.items():
        (work := given.work / job).mkdir(parents=True, exist_ok=True)
        if not (given.resume and (work / "common.npz").exists()):
            np.savez(work / "common.npz", **recipe.common(given.data))
        if given.without is None:
            without, out = (), ROOT / "src" / "regio" / recipe.PACKAGE / "weights.npz"
        else:
            without, out = recipe.FOLDS[given.without], work / f"without_{given.without}.npz"
        np.savez_compressed(out, **recipe.finished(dict(np.load(work / "common.npz")), given.data, without))
        print(f"Wrote {out}")


if __name__ == "__main__":
    main()
