"""Work off the UI thread, of which only the newest counts."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal  # type: ignore[attr-defined]


class Runner(QObject):
    """Consumes one iterator at a time on its own thread, and signals on the UI thread.

    Signals:
        yielded: A value from the current work.
        failed: The exception that ended it.
        toggled: Work began or ended.
    """

    yielded = Signal(object)
    failed = Signal(object)
    toggled = Signal()
    _posted = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="regio-napari")
        self._current: Iterator[Any] | None = None
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether there is work whose end has not been signalled."""
        return self._current is not None

    def start(self, work: Iterator[Any]) -> None:
        """Begin new work. Any earlier work stops at its next value, and is never heard from again."""
        self._current = work
        self.toggled.emit()
        self._thread.submit(self._consume, work)

    def cancel(self) -> None:
        """Drop the current work."""
        self._current = None
        self.toggled.emit()

    def _consume(self, work: Iterator[Any]) -> None:
        try:
            while work is self._current:
                self._posted.emit(work, [next(work)])
        except Exception as error:  # StopIteration too
            self._posted.emit(work, error)

    def _deliver(self, work: Iterator[Any], message: list[Any] | Exception) -> None:
        # Tested here as well, since a message may have waited in the queue while newer work began.
        if work is not self._current:
            return
        if isinstance(message, list):
            self.yielded.emit(message[0])
            return
        self.cancel()
        if not isinstance(message, StopIteration):
            self.failed.emit(message)
