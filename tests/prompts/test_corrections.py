"""Strokes on an earlier result."""

import json
from dataclasses import replace

import numpy as np
from prompting import BOX, PROMPTS, ellipsoid, marked, search
from synthetic import dice

import regio


def test_a_stroke_removes_one_of_200_objects_and_another_restores_it(nuclei):
    image, one = nuclei[0], np.s_[96:120, 192:216]
    first = regio.segment(image)
    assert first.labels.max() == 200
    removed = regio.segment(image, seeds=marked(image.shape, [], [np.s_[108, 202:207]]), init=first)
    expected = first.mask.copy()
    expected[one] = False
    np.testing.assert_array_equal(removed.mask, expected)
    restored = regio.segment(image, seeds=marked(image.shape, [(108, 204)]), init=removed)
    assert dice(restored.mask[one], nuclei[1][one]) > 0.85
    assert np.count_nonzero(restored.mask != expected) == np.count_nonzero(restored.mask[one])


def test_a_stroke_adds_the_part_that_it_lies_on(photo):
    image, truth = photo[0].copy(), photo[1]
    hat = ellipsoid(truth.shape, (35, 130), (18, 22)) & ~truth
    first = regio.segment(image, **PROMPTS["strokes"])
    image[hat] = (image[hat] * 0.3).astype(np.uint8)
    seeds = PROMPTS["strokes"]["seeds"] | marked(truth.shape, [np.s_[30, 125:135]])
    result = regio.segment(image, seeds=seeds, init=first)
    assert search(result) == "Correction" and dice(result.mask & ~first.mask, hat) > 0.95
    assert result.mask[first.mask].all()
    again = regio.segment(image, seeds=seeds, init=first.mask, **json.loads(json.dumps(result.settings)))
    np.testing.assert_array_equal(again.mask, result.mask)


def test_a_stroke_that_agrees_changes_nothing(photo):
    first = regio.segment(photo[0], box=BOX)
    result = regio.segment(photo[0], seeds=marked(first.mask.shape, [(100, 100)], [(30, 47)]), init=first)
    np.testing.assert_array_equal(result.mask, first.mask)


def test_a_stroke_on_one_slice_corrects_a_volume():
    shape = (40, 64, 64)
    keep, drop = (ellipsoid(shape, (20, 32, x), (7, 7, 7)) for x in (18, 46))
    image = (keep | drop) + np.random.default_rng(0).normal(0, 0.15, shape)
    result = regio.segment(image, seeds=marked(shape, [], [np.s_[20, 32, 43:50]]), init=regio.segment(image))
    assert dice(result.mask, keep) > 0.97


def test_new_settings_solve_again_instead_of_correcting(photo):
    first = regio.segment(photo[0], **PROMPTS["strokes"])
    result = regio.segment(photo[0], init=first, smoothness=4, **PROMPTS["strokes"])
    assert search(result) == "Fusion" and dice(result.mask, photo[1]) > 0.985


def test_a_stroke_on_a_wrong_whole_replaces_it():
    shape = (200, 260)
    wanted, other = ellipsoid(shape, (100, 150), (62, 60)), ellipsoid(shape, (45, 65), (12, 14))
    image = 0.3 * wanted - other + np.random.default_rng(0).normal(0, 0.05, shape)
    wrong = replace(regio.segment(image, box=BOX), mask=other)
    result = regio.segment(image, seeds=marked(shape, [np.s_[100, 130:170]]), init=wrong)
    assert search(result) == "Correction" and dice(result.mask, wanted) > 0.985


def test_strokes_of_both_kinds_in_one_call_each_correct_their_own_place(nuclei):
    image, truth = nuclei
    first, gone, back = regio.segment(image), np.s_[24:48, 48:72], np.s_[168:192, 384:408]
    lacking = first.mask.copy()
    lacking[back] = False
    seeds = marked(truth.shape, [(180, 396)], [(36, 60)])
    mask = regio.segment(image, seeds=seeds, init=replace(first, mask=lacking)).mask
    assert not mask[gone].any() and dice(mask[back], truth[back]) > 0.85
    assert np.count_nonzero(mask != lacking) == first.mask[gone].sum() + mask[back].sum()
