"""The button, the box and the brushes, and what each edit starts from."""

import numpy as np
import pytest

import regio
from tests.napari.scenes import (
    AROUND_LEFT,
    AROUND_RIGHT,
    BELOW,
    DISCS,
    LEFT,
    ON_LEFT,
    ON_RIGHT,
    RIGHT,
    ball,
    dice,
    noisy,
)


@pytest.fixture
def discs(user):
    return user.viewer.add_image(DISCS.copy(), name="discs")


def test_with_no_image_the_widget_says_what_to_do(user):
    assert not user.panel.segment.isEnabled()
    assert "Open an image" in user.panel.status.text()


def test_one_button_gives_the_mask_of_the_api(user, discs):
    user.click(user.panel.segment)
    np.testing.assert_array_equal(user.mask, regio.segment(DISCS).mask)
    assert f"{user.mask.sum():,} pixels" in user.panel.status.text()


def test_a_stroke_segments_when_it_ends_and_the_next_corrects_it(user, discs, calls):
    user.press("object", *ON_LEFT)
    assert user.layer("strokes").data[48, 42] == 1
    assert not user.widget.target.busy
    assert not calls
    user.release()
    user.wait()
    assert dice(user.mask, LEFT) > 0.9
    first = user.result

    user.draw("background", *BELOW)
    strokes = user.layer("strokes").data
    assert strokes[86, 80] == 2
    assert [call.get("init") for call in calls] == [None, first]
    np.testing.assert_array_equal(user.mask, regio.segment(DISCS, seeds=strokes, init=first).mask)
    np.testing.assert_array_equal(discs.data, DISCS)
    assert user.panel.tools["background"].isChecked()


def test_undo_brings_back_the_earlier_mask_without_solving(user, discs, calls):
    user.draw("object", *ON_LEFT)
    before = user.mask
    user.draw("object", *ON_RIGHT)
    assert user.mask[48, 116]
    user.undo()
    np.testing.assert_array_equal(user.mask, before)
    assert len(calls) == 2
    user.undo()
    assert not user.mask.any()


def test_an_erased_stroke_leaves_no_trace(user, discs):
    user.draw("object", *ON_LEFT)
    user.draw("object", *ON_RIGHT)
    user.layer("strokes").brush_size = 12
    user.draw("erase", *ON_LEFT)
    assert dice(user.mask, RIGHT) > 0.9


def test_strokes_on_an_automatic_mask_keep_its_other_parts_when_settings_change(user, discs, calls):
    user.click(user.panel.segment)
    user.draw("object", *ON_LEFT)
    assert dice(user.mask, LEFT | RIGHT) > 0.9
    user.panel.advanced.smoothness.setValue(3)
    user.wait()
    assert user.result.settings["smoothness"] == 3
    assert dice(user.mask, LEFT | RIGHT) > 0.9

    user.click(user.panel.segment)
    assert "init" not in calls[-1]
    assert dice(user.mask, LEFT) > 0.9


def test_a_new_box_replaces_the_old_and_a_click_does_not(user, discs):
    user.draw("box", *AROUND_LEFT)
    assert user.result.settings["box"] == [[18, 79], [12, 73]]
    assert dice(user.mask, LEFT) > 0.9
    user.draw("box", *AROUND_RIGHT)
    user.draw("box", (5, 80))
    assert user.layer("box").nshapes == 1
    assert dice(user.mask, RIGHT) > 0.9


def test_a_moved_box_starts_afresh_and_a_deleted_one_is_forgotten(user, discs, calls):
    user.draw("box", *AROUND_LEFT)
    user.layer("box").mode = "select"
    user.draw(None, (48, 42), (48, 116))
    assert "init" not in calls[-1]
    assert dice(user.mask, RIGHT) > 0.9
    user.viewer.layers.remove(user.layer("box"))
    user.wait()
    assert not user.mask.any()


def test_object_paint_that_spills_over_the_box_is_kept_but_not_used(user, discs):
    user.draw("box", *AROUND_LEFT)
    user.draw("object", (48, 42), (48, 80))
    assert user.layer("strokes").data[48, 78] == 1
    assert not user.mask[:, 73:].any()
    assert "outside the box are ignored" in user.panel.status.text()


def test_advanced_settings_reach_the_model(user, discs):
    advanced = user.panel.advanced
    assert not advanced.isVisible()
    user.click(user.panel.fold)
    user.click(user.panel.segment)
    user.choose(advanced.model, "Parzen")
    user.choose(advanced.window_kind, "fixed")
    user.choose(advanced.foreground, "dark")
    expected = regio.segment(DISCS, model=regio.Parzen(16), foreground="dark")
    np.testing.assert_array_equal(user.mask, expected.mask)
    assert "Parzen, window 16" in advanced.in_use.text()


def test_clear_empties_everything_and_can_be_undone(user, discs):
    user.draw("box", *AROUND_LEFT)
    user.draw("object", *ON_LEFT)
    user.click(user.panel.clear)
    assert not (user.mask.any() or user.layer("strokes").data.any() or user.layer("box").nshapes)
    user.undo()
    assert dice(user.mask, LEFT) > 0.9


def test_a_second_object_leaves_the_first_which_can_be_taken_up_again(user, discs):
    user.draw("object", *ON_LEFT)
    first = user.widget.target
    user.click(user.panel.new)
    user.draw("object", *ON_RIGHT)
    assert dice(user.mask, RIGHT) > 0.9
    user.viewer.layers.selection.active = user.viewer.layers["discs mask"]
    assert user.widget.target is first
    assert dice(user.mask, LEFT) > 0.9


def test_segment_inside_finds_the_core_and_keeps_the_outer_mask(user):
    core = ball(LEFT.shape, (48, 42), 9)
    user.viewer.add_image(noisy(LEFT + 0.4 * core), name="cell")
    user.draw("box", *AROUND_LEFT)
    outer = user.mask
    user.click(user.panel.inside)
    assert dice(user.mask, core) > 0.85
    user.draw("object", (48, 42), (48, 80))
    assert not (user.mask & ~outer).any()
    np.testing.assert_array_equal(user.viewer.layers["cell mask"].data, outer)


def test_the_users_layers_are_never_overwritten(user, discs):
    theirs = user.viewer.add_labels(np.full(DISCS.shape, 7, np.uint8), name="discs mask")
    user.click(user.panel.segment)
    edited = user.layer("mask")
    edited.paint((5, 5), 1)
    kept = edited.data.copy()
    user.draw("background", *ON_RIGHT)
    assert not user.mask[48, 116]
    assert (theirs.data == 7).all()
    np.testing.assert_array_equal(edited.data, kept)
    assert user.viewer.layers.selection.active is user.layer("strokes")
