"""Lets ``python -m regio`` run the command."""

from .cli import main

raise SystemExit(main())
