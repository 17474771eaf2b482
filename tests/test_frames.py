import numpy as np
import pytest

import regio
from regio.series.frames import LOST


def disc(centre, radius, shape=(72, 160)):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) <= radius


def filmed(masks):
    return np.random.default_rng(0).normal(50 + 100 * np.array(masks), 8).astype(np.float32)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.mark.parametrize("prompt", ["box", "seeds"])
def test_a_prompt_follows_a_growing_object_past_its_twin_and_through_a_gap(prompt):
    truths = [disc((20, 20 + 12 * t), 10 + t / 2) for t in (0, 1, 2, 3, 3, 4, 5)]
    movie = filmed([truth | disc((56, 50), 11) for truth in truths])
    movie[4] = filmed(np.zeros_like(truths[0]))
    first = {"box": np.s_[6:35, 6:35], "seeds": disc((20, 20), 3).astype(np.uint8)}[prompt]
    results = list(regio.segment_frames(movie, **{prompt: first}))
    gap = results.pop(4)
    assert gap.warnings == (LOST,) and not gap.mask.any()
    assert min(dice(r.mask, truth) for r, truth in zip(results, truths[:4] + truths[5:], strict=True)) > 0.9


def test_a_prompt_follows_its_object_through_volumes():
    truths = [disc((10, 16, 14 + 6 * t), 7, (20, 32, 48)) for t in range(3)]
    results = regio.segment_frames(filmed(truths), box=np.s_[1:19, 6:26, 4:24])
    assert min(dice(result.mask, truth) for result, truth in zip(results, truths, strict=True)) > 0.9


def test_a_colony_stays_the_object_when_it_has_filled_the_frame():
    truths = [disc((36, 0), radius) for radius in (25, 35, 50, 100, 135)]
    results = list(regio.segment_frames(filmed(truths)))
    assert min(dice(result.mask, truth) for result, truth in zip(results, truths, strict=True)) > 0.95


def test_no_frames_are_refused():
    with pytest.raises(regio.InputError, match="no frames"):
        regio.segment_frames([])
