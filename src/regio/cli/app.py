"""The list of commands, and the small ones."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..errors import InputError
from . import parsing
from .options import Axes, Force, Series, fit, measure, partition, segment
from .terminal import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(segment)
app.command()(partition)
app.command()(fit)
app.command()(measure)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"regio {__version__}")
        raise typer.Exit


@app.callback()
def _regio(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Separate objects or regions in 2D and 3D images. To see it work: regio demo"""


@app.command()
def info(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="An image, or a folder of slices.")],
    series: Series = None,
    axes: Axes = None,
) -> None:
    """Describe a file: the axes that boxes, points and spacing refer to, and its geometry."""
    from ..io import describe
    from .wording import header_lines

    for line in header_lines(
        describe(path, series=None if series is None else parsing.index_or_name(series), axes=axes)
    ):
        say(line)


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path(
        "regio-demo"
    ),
    force: Force = False,
) -> None:
    """Segment a sample image, and write its mask and overlay."""
    # Unevenly lit coins from Pompeii (Brooklyn Museum), which are installed with scikit-image.
    import skimage

    from ..report import SavedSettings
    from .runner import run
    from .tasks import Request

    sample = Path(skimage.__file__).with_name("data") / "coins.png"
    outputs = {kind: str(folder / f"coins_{kind}.png") for kind in ("mask", "overlay")}
    status = run(Request([str(sample)], outputs, SavedSettings(), force=force, resume=True))
    if status == 0:
        say(f"Open {outputs['overlay']} to see the result. For your own: regio segment IMAGE -o mask.png")
    raise typer.Exit(status)


@app.command()
def view(
    path: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image, or a folder of slices.")],
    series: Series = None,
    axes: Axes = None,
) -> None:
    """Open an image in napari, to segment it by painting."""
    if find_spec("napari") is None:
        raise InputError("Viewing needs napari. Install the extra regio[napari].")
    from ..napari import view as open_viewer

    open_viewer(path, series=None if series is None else parsing.index_or_name(series), axes=axes)
