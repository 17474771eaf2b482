"""A user at the window: real Qt mouse events, on the canvas and on the controls."""

import time
from itertools import pairwise

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PATIENCE = 300  # seconds; only a hang takes this long


def wait_until(condition):
    """Run the event loop until the condition holds. Unlike QTest.qWait, this releases the GIL."""
    deadline = time.monotonic() + PATIENCE
    loop, timer = QEventLoop(), QTimer(interval=1)
    timer.timeout.connect(loop.quit)
    timer.start()
    loop.exec()
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The window never reached the expected state.")
        loop.exec()


def pause(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


class User:
    """Points are array indices of the chosen image layer, at its finest level."""

    wait_until = staticmethod(wait_until)

    def __init__(self, viewer, widget):
        self.viewer, self.widget, self.panel = viewer, widget, widget.panel
        self.canvas = viewer.window._qt_viewer.canvas

    @property
    def mask(self):
        return self.layer("mask").data.astype(bool)

    @property
    def result(self):
        return self.widget.target.history[-1].result

    def layer(self, role):
        return self.widget.target.layers.get(role)

    def wait(self):
        pause(0)  # edits are read on the next turn of the loop
        wait_until(lambda: not (self.widget.target and self.widget.target.busy))

    def drain(self, runner):
        """Wait until a runner's thread has left the work that was dropped."""
        runner.start(iter(()))
        wait_until(lambda: not runner.busy)

    def click(self, control, wait=True):
        pause(0)
        assert control.isEnabled()
        assert control.isVisible()
        QTest.mouseClick(control, LEFT, pos=QPointF(8, control.height() / 2).toPoint())
        if wait:
            self.wait()

    def choose(self, box, text):
        index = box.findText(text)
        assert index >= 0
        while box.currentIndex() != index:
            QTest.keyClick(box, Qt.Key.Key_Down if box.currentIndex() < index else Qt.Key.Key_Up)
        self.wait()

    def undo(self):
        QTest.keyClick(self.canvas.native, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
        self.wait()

    def draw(self, tool, *points, wait=True):
        """Pick a tool, or keep the layer's own with None, and drag through the points."""
        self.press(tool, *points)
        self.release()
        if wait:
            self.wait()

    def press(self, tool, *points):
        """Begin a drag, and keep the button down."""
        if tool and not self.panel.tools[tool].isChecked():
            self.click(self.panel.tools[tool], wait=False)
        pause(0)
        corners = [self._on_canvas(point) for point in points]
        self._send(QEvent.Type.MouseButtonPress, corners[0], LEFT, LEFT)
        for start, end in pairwise(corners):
            for position in np.linspace(start, end, 3)[1:]:
                pause(0.02)  # vispy drops moves that come faster
                self._send(QEvent.Type.MouseMove, position, NONE, LEFT)
        pause(0.03)
        self._position = corners[-1]

    def release(self):
        self._send(QEvent.Type.MouseButtonRelease, self._position, LEFT, NONE)

    def _on_canvas(self, point):
        world = np.array(self.panel.chooser.layer.data_to_world(point))
        camera, native = self.viewer.scene.camera, self.canvas.native
        offset = (world[list(self.viewer.dims.displayed)] - camera.center[-2:]) * camera.zoom
        offset *= [1 if str(way) in ("down", "right") else -1 for way in camera.orientation2d]
        return offset[::-1] + np.divide((native.width(), native.height()), 2)

    def _send(self, kind, position, button, buttons):
        native, local = self.canvas.native, QPointF(*position)
        modifiers = Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(
            native, QMouseEvent(kind, local, native.mapToGlobal(local), button, buttons, modifiers)
        )
