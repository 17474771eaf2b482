"""MkDocs hooks: the command reference, from Typer, and each gallery page's script."""

import html
import inspect
from pathlib import Path
from typing import get_args

import typer

from regio.cli.app import app

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = "<!-- commands -->"


def on_page_markdown(markdown, page, **_):
    """Fill in the command reference, and end a gallery page with the script that made it."""
    source = Path(page.file.src_uri)
    script = EXAMPLES / f"{source.stem}.py"
    if source.parent.name == "gallery" and script.exists():
        code = script.read_text(encoding="utf-8")
        return f"{markdown}\n\n## The script\n\n`python examples/{script.name}`\n\n```python\n{code}```\n"
    return markdown.replace(COMMANDS, command_reference()) if COMMANDS in markdown else markdown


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
    return f"| <code>{_cell(usage)}</code> | {_cell(meaning)} |"


def _choices(option):
    # Older versions of Typer keep the choices on a Click type.
    if hasattr(option, "type_descriptor"):
        return get_args(option.type_descriptor.annotation)
    return getattr(option.type, "choices", ())


def _cell(text):
    """Keep a bar from ending the table's cell."""
    return html.escape(text).replace("|", "&#124;")
