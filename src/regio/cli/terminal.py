"""Everything that the command prints. Results go to standard output, the rest to standard error."""

from __future__ import annotations

import logging
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..errors import InputError
from ..export.text import printable
from .parsing import flag

if TYPE_CHECKING:
    import rich.progress

SECONDS_BEFORE_BAR = 0.7

USER_ERRORS = (InputError, OSError, MemoryError)
"""What the user can put right, and so gets as one line without a traceback."""

# The library's messages name its arguments; these are options here.
_ARGUMENT = re.compile(
    "`(bandwidth|box|edges|features|global_weight|init|intensity_range|max_num_iter|min_size|order|prior"
    "|channel_axis|roi|seeds|smoothness|spacing|tol|window|workers|diameter|shrink|grow"
    "|keep_largest|max_faces|display)`"
)


def say(line: str) -> None:
    """Print a result."""
    print(printable(line), flush=True)


def note(line: str) -> None:
    """Print a remark, a warning or an error."""
    print(printable(line), file=sys.stderr, flush=True)


def explain(error: Exception) -> str:
    """Return an error as one line."""
    if isinstance(error, InputError):
        return _ARGUMENT.sub(lambda name: flag(name[1]), str(error))
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or limit the work with --box."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"


class _Notice(logging.Handler):
    def __init__(self, line: str) -> None:
        super().__init__()
        self._lines = [line]

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines:
            note(self._lines.pop())


@contextmanager
def said_once(name: str, line: str) -> Iterator[None]:
    """Print a line when one of the library's loggers first speaks."""
    logger, handler = logging.getLogger(name), _Notice(line)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def notices() -> Iterator[None]:
    """Show libraries' warnings as plain lines, and say once that kernels are being compiled."""
    compiling = "Compiling for this machine. That takes some seconds, on the first run only."
    # Readers log what is wrong with a file, which the error that follows says better.
    logging.getLogger().addHandler(silence := logging.NullHandler())
    try:
        with said_once("regio.compile", compiling), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"Warning: {' '.join(str(message).split())}")
            yield
    finally:
        logging.getLogger().removeHandler(silence)


class Progress:
    """A bar over all inputs. It appears only on a terminal, and once the work has proved long."""

    def __init__(self, num_inputs: int) -> None:
        self._num_inputs = num_inputs
        self._num_started = 0
        self._name = ""
        self._description = ""
        self._completed = 0.0
        self._bar: rich.progress.Progress | None = None
        self._timer = threading.Timer(SECONDS_BEFORE_BAR, self._appear)

    def __enter__(self) -> Progress:
        if sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._bar is not None:
            self._bar.stop()

    def begin(self, name: str) -> None:
        """Move on to the next input."""
        self._num_started += 1
        count = f"{self._num_started}/{self._num_inputs} " if self._num_inputs > 1 else ""
        self._name = count + printable(name)
        self.show("reading", 0)

    def show(self, activity: str, share: float) -> None:
        """Say what is being done to the present input, and what share of it is done."""
        self._description = f"{self._name}: {activity}"
        self._completed = self._num_started - 1 + share
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=self._description, completed=self._completed)

    def _appear(self) -> None:
        from rich import console, progress

        bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.update(bar.add_task(self._description, total=self._num_inputs), completed=self._completed)
        bar.start()
        self._bar = bar
