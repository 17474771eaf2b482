"""Fit the weights that fuse the cues of a prompt: python -m fitting [--without FOLD]

The same data, libraries and kind of processor give the same bytes, on any number of cores.
"""

import argparse
import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHIPPED = ROOT / "src" / "regio" / "fusion" / "weights.npz"
WORK = ROOT / "build" / "fit"
# Each fold leaves out kinds that are unlike each other, so that each keeps its nearest relatives.
FOLDS = (("photographs", "totalseg"), ("busi", "brats", "white_cells"), ("hc18", "acdc", "hippocampus"))


def main():
    # BLAS's sums could depend on its threads. Workers inherit this, and it has to precede NumPy.
    os.environ.update(
        dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    )
    import numpy as np

    from .datasets import SCORED
    from .descent import Phase, descend
    from .gradients import first_weights

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the data sets")
    parser.add_argument("--work", type=Path, default=WORK, help="for all but the shipped weights")
    parser.add_argument("--without", type=int, choices=range(len(FOLDS)), help=f"one of the folds {FOLDS}")
    parser.add_argument("--resume", action="store_true", help="start from the first phase of an earlier run")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder: give the data sets with --data")

    given.work.mkdir(parents=True, exist_ok=True)
    common = given.work / "common.npz"
    if not (given.resume and common.exists()):
        weights = first_weights(np.random.default_rng(0))
        np.savez(common, **descend(weights, given.data, [], Phase(0, 4_000, (0.005, 0.004))))
    kinds = [kind for kind in SCORED if given.without is None or kind not in FOLDS[given.without]]
    steps = 13_000 if given.without is None else 5_000  # three whole fits more would take over an hour
    weights = descend(dict(np.load(common)), given.data, kinds, Phase(1, steps, (0.004, 0)))
    if given.without is None:
        before = {name: matrix.astype(np.float16).astype(np.float32) for name, matrix in weights.items()}
        after = descend(before, given.data, kinds, Phase(2, 4_000, (0.0012, 0), plain=True))
        # Alone, the first stops short in a lung, and the second may run from a lesion into the wall.
        weights = {name: (before[name] + after[name].astype(np.float16)) / 2 for name in before}
    out = SHIPPED if given.without is None else given.work / f"without_{given.without}.npz"
    np.savez_compressed(out, **{name: matrix.astype(np.float16) for name, matrix in weights.items()})
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
