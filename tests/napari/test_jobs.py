"""Work in the background: superseded, cancelled and failed."""

import threading

import pytest

import regio
from tests.napari.scenes import DISCS, LEFT, ON_LEFT, ON_RIGHT, RIGHT, dice


class Gate:
    """Holds the next solve before its last step."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()
        self.threads = set()

    def iterate(self, image, **arguments):
        self.threads.add(threading.current_thread())
        for step in regio.iterate(image, **arguments):
            if step.stop_reason and not self.reached.is_set():
                self.reached.set()
                self.opened.wait()
            yield step


@pytest.fixture
def gate(user, monkeypatch):
    user.viewer.add_image(DISCS, name="discs")
    gate = Gate()
    monkeypatch.setattr("regio.napari.history.iterate", gate.iterate)
    yield gate
    gate.opened.set()


def test_a_new_stroke_supersedes_the_running_job(user, gate):
    user.draw("object", *ON_LEFT, wait=False)
    user.wait_until(gate.reached.is_set)
    user.wait_until(user.panel.progress.isVisible)
    user.draw("object", *ON_RIGHT, wait=False)
    gate.opened.set()
    user.wait()
    assert len(user.widget.target.history) == 1
    assert dice(user.mask, LEFT | RIGHT) > 0.9
    assert threading.main_thread() not in gate.threads
    assert not user.panel.progress.isVisible()


def test_cancel_keeps_the_mask(user, gate):
    user.click(user.panel.segment, wait=False)
    user.wait_until(gate.reached.is_set)
    user.wait_until(user.panel.cancel.isVisible)
    user.click(user.panel.cancel)
    gate.opened.set()
    user.drain(user.widget.target.solver)
    assert not user.mask.any()
    assert "Cancelled" in user.panel.status.text()
    user.draw("object", *ON_LEFT)
    assert dice(user.mask, LEFT) > 0.9


def test_removing_the_image_ends_its_job(user, gate):
    user.click(user.panel.segment, wait=False)
    user.wait_until(gate.reached.is_set)
    solver, mask = user.widget.target.solver, user.layer("mask")
    user.viewer.layers.remove("discs")
    gate.opened.set()
    user.drain(solver)
    assert user.widget.target is None
    assert not mask.data.any()


def test_a_value_that_waited_in_the_queue_is_dropped(user):
    from regio.napari.runner import Runner

    runner, heard, posted = Runner(), [], threading.Event()

    def stale():
        yield "stale"
        posted.set()

    runner.yielded.connect(heard.append)
    runner.start(stale())
    posted.wait()
    runner.start(iter(["fresh"]))
    user.wait_until(lambda: not runner.busy)
    assert heard == ["fresh"]


def test_a_refused_input_is_a_notification_and_can_be_mended(user, notices):
    user.viewer.add_image(DISCS, name="discs")
    user.draw("object", *ON_LEFT)
    user.layer("strokes").paint((5, 5), 3)
    user.wait()
    assert notices.pop() == ("error", user.panel.status.text())
    assert "1 for the object" in user.panel.status.text()
    user.undo()
    assert "pixels" in user.panel.status.text()


def test_an_unexpected_failure_is_a_notification(user, notices, monkeypatch):
    def iterate(image, **arguments):
        raise MemoryError("no room")

    monkeypatch.setattr("regio.napari.history.iterate", iterate)
    user.viewer.add_image(DISCS, name="discs")
    user.click(user.panel.segment)
    assert notices.pop() == ("error", "no room")
