"""The scoreboard beside the checkout, run with the shipped weights and with those of a fold."""

import argparse
import importlib
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from fitting.__main__ import WORK

from .measuring import SHARED, table

DATA = SHARED / "data"


def board(name):
    """Import a module of the scoreboard."""
    if not DATA.is_dir():
        sys.exit(f"This benchmark needs the scoreboard and its data, in {SHARED}.")
    sys.path.append(str(SHARED / "scoreboard"))
    return importlib.import_module(name)


def folders(name):
    return sorted(path for path in (DATA / name).iterdir() if path.is_dir())


def scores(job, name, hint, seeds):
    scoreboard = board("scoreboard")
    seeds = (
        seeds if job in ("box", "strokes", "cluttered") else seeds[:1]
    )  # the others draw no random numbers
    return [s for seed in seeds for s in scoreboard.run(scoreboard.Regio(), job, folders(name), seed, hint)]


@contextmanager
def weights_from(path, user):
    """Run with other weights, where the module `user` asks for the shipped ones."""
    weights = {key: matrix.astype(np.float32) for key, matrix in np.load(path).items()}
    with mock.patch(f"{user}.shipped_weights", lambda *_: weights):
        yield


def accuracy(jobs, seeds, recipe, work, user):
    """Print each set's score, and that under the weights in `work` that were fitted without its kind."""
    scoreboard = board("scoreboard")
    peers, released = (scoreboard.best_peers(DATA / f"{name}.csv") for name in ("peers", "released"))
    row = table(
        "Accuracy",
        "Job",
        "Set",
        "regio",
        "Its kind left out",
        "Best peer",
        "0.1.0",
        "Silently wrong",
        "False alarms",
    )

    def warnings(found):
        good = [score.warned for score in found if score.value > scoreboard.GOOD]
        return (
            sum(s.value < scoreboard.WRONG and not s.warned for s in found),
            len(found),
            sum(good),
            len(good),
        )

    for job in jobs:
        means, counts = [], []
        for _, name, hint in sorted(entry for entry in scoreboard.listed(DATA) if entry[0] == job):
            fold = next(
                n for n, kinds in enumerate(recipe.FOLDS) if any(name in recipe.SCORED[k].sets for k in kinds)
            )
            found, unseen = scores(job, name, hint, seeds), []
            if (path := work / f"without_{fold}.npz").exists():
                with weights_from(path, user):
                    unseen = scores(job, name, hint, seeds)
            ours = [np.mean([score.value for score in each] or [np.nan]) for each in (found, unseen)]
            means.append([*ours, peers[job, name][0], released[job, name][0]])
            counts.append([warnings(found), warnings(unseen)])
            row(job, name, *(f"{value:.3f}" for value in means[-1]), "", "")
        (silent, total, alarms, good), unseen = np.sum(counts, axis=0)
        told = f"{silent} and {unseen[0]} of {total}", f"{alarms} of {good}, and {unseen[2]} of {unseen[3]}"
        row(
            job,
            "**mean**",
            *(f"**{value:.3f}**" for value in np.mean(means, axis=0)),
            *(("", "") if job == "clicks" else told),
        )


def main(description, *functions):
    """Run the parts of a benchmark that its command line names."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13], help="of prompts and clutter")
    parser.add_argument("--work", type=Path, default=WORK, help="where `fit --without` left its weights")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}: use any of {', '.join(parts)}")
    for part in options.parts or parts:
        parts[part](options)
