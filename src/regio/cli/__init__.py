"""The ``regio`` command: parse, call, show. Numerics are imported only once a command runs."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Sequence

import typer

from .app import app
from .terminal import USER_ERRORS, explain, note, notices


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 0, 1 on failure, 2 on misuse, 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leaving by an exception lets unfinished outputs be removed.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with notices():
            return app(args, prog_name="regio", standalone_mode=False) or 0
    except typer.TyperException as error:
        if message := " ".join(error.format_message().split()):
            note(f"Error: {message} See --help.")
        return error.exit_code
    except USER_ERRORS as error:
        note(f"Error: {explain(error)}")
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
