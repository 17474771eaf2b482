"""MkDocs hooks: the command reference, a package's public names, and each gallery page's script."""

import html
import importlib
import inspect
import re
from pathlib import Path
from typing import get_args

import typer

from regio.cli.app import app

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = "<!-- commands -->"


def on_page_markdown(markdown, page, **_):
    """Fill in the references, and end a gallery page with the script that made it."""
    source = Path(page.file.src_uri)
    script = EXAMPLES / f"{source.stem}.py"
    if source.parent.name == "gallery" and script.exists():
        code = script.read_text(encoding="utf-8")
        return f"{markdown}\n\n## The script\n\n`python examples/{script.name}`\n\n```python\n{code}```\n"
    markdown = re.sub(r"<!-- names: ([\w.]+) -->", lambda found: public_names(found[1]), markdown)
    return markdown.replace(COMMANDS, command_reference()) if COMMANDS in markdown else markdown


def public_names(package):
    """Return an entry for each name of a package that loads lazily, which mkdocstrings cannot list."""
    module = importlib.import_module(package)
    members = [getattr(module, name) for name in module.__all__]
    paths = sorted(f"{item.__module__}.{item.__name__}" for item in members if not inspect.ismodule(item))
    return "\n".join(f"::: {path}\n    options: {{heading_level: 2}}" for path in paths)


def command_reference():
    """Return a section for each command, with a table for each group of its options."""
    lines = []
    for name, command in typer.main.get_command(app).commands.items():
        paragraphs = inspect.cleandoc(command.help).split("\n\n")
        examples = [text for text in paragraphs if text.startswith("regio ")]
        lines += [f"## regio {name}", "", *(f"{text}\n" for text in paragraphs if text not in examples)]
        if examples:
            lines += ["```sh", *examples, "```", ""]
        groups = {}
        for option in command.params:
            if not option.hidden:
                groups.setdefault(option.rich_help_panel, []).append(_row(option))
        for title, rows in groups.items():
            if title and len(groups) > 2:
                lines += [f"### {title}", ""]
            lines += ["| Option | Meaning |", "|---|---|", *rows, ""]
    return "\n".join(lines)


def _row(option):
    value = option.metavar or "|".join(_choices(option))
    if option.param_type_name == "argument":
        usage = value + ("..." if option.nargs == -1 else "")
    else:
        usage = f"{', '.join(option.opts + option.secondary_opts)} {value}".strip()
    meaning = option.help or ""
    if option.required:
        meaning += " Required."
    elif option.default not in (None, False):
        meaning += f" Default: {option.default}."
    return f"| `{usage}` | {html.escape(meaning)} |"


def _choices(option):
    # Older versions of Typer keep the choices on a Click type.
    if hasattr(option, "type_descriptor"):
        return get_args(option.type_descriptor.annotation)
    return getattr(option.type, "choices", ())
