"""The options of the commands. One that is left out is None, so that ``--settings`` can supply it."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

OUTPUTS, PROMPTS, REGIONS, READING = "Outputs", "Which object", "Which regions", "Reading"
METHOD, CLEAN_UP, RUNNING = "Method (automatic unless given)", "Clean-up (in this order)", "Running"
_PANELS = (None, OUTPUTS, PROMPTS, REGIONS, READING, CLEAN_UP, METHOD, RUNNING)


def _option(panel: str, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **more)


Force = Annotated[bool, _option(OUTPUTS, None, "Replace outputs that exist.", "--force")]
Axes = Annotated[str | None, _option(READING, "TZCYX", "What the input's axes are, such as TYX.", "--axes")]
Series = Annotated[str | None, _option(READING, "N|NAME", "One of several images in the input.")]
Spacing = Annotated[str | None, _option(READING, "S,S", "Voxel size per axis, in array order.")]
Units = Annotated[str | None, _option(READING, "UNIT", "The unit of --spacing, such as um.")]
Csv = Annotated[str | None, _option(OUTPUTS, "FILE", "A row for each object: size, intensity, shape.")]
Summary = Annotated[str | None, _option(OUTPUTS, "FILE", "A row for each image or frame: count, fraction.")]
Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT", help="Images, folders of slices, or quoted patterns.")
]
Overlay = Annotated[str | None, _option(OUTPUTS, "PNG", "The outline drawn on the image.")]
Contours = Annotated[str | None, _option(OUTPUTS, "FILE", "Outlines: .geojson or .svg.")]
Report = Annotated[str | None, _option(OUTPUTS, "JSON", "Resolved settings and measurements.")]
Display = Annotated[
    str | None, _option(OUTPUTS, "LOW:HIGH", "Overlay: or soft-tissue, lung, bone, brain, liver.")
]
MaxFaces = Annotated[int | None, _option(OUTPUTS, "N", "Decimate the mesh to so many triangles.")]
Connected = Annotated[bool | None, _option(CLEAN_UP, None, "Keep only components at the seeds.")]
ChannelAxis = Annotated[str | None, _option(READING, "N|none", "The channels of an npy file.")]
AddChannel = Annotated[list[str] | None, _option(READING, "FILE", "On the same grid; may be repeated.")]
Names = Annotated[str | None, _option(OUTPUTS, "A,B,C", "What the regions are called, in order.")]
Workers = Annotated[int | None, _option(RUNNING, "N", "CPU threads; by default all.")]


def _common(
    series: Series = None,
    axes: Axes = None,
    frame: Annotated[str | None, _option(READING, "N|all", "One time point, or a file for each.")] = None,
    channel: Annotated[int | None, _option(READING, "N", "Segment one channel, from 0; measure all.")] = None,
    channel_axis: ChannelAxis = None,
    spacing: Spacing = None,
    units: Units = None,
    settings: Annotated[
        Path | None, _option(METHOD, "JSON", "Repeat a --report; other options override it.")
    ] = None,
    smoothness: Annotated[str | None, _option(METHOD, "WEIGHT", "The cost of boundary.")] = None,
    model: Annotated[
        str | None, _option(METHOD, "NAME|FILE", "gaussian, parzen, or a file from regio fit.")
    ] = None,
    window: Annotated[
        str | None, _option(METHOD, "SIGMA", "Local statistics: voxels, 2mm, adaptive or none.")
    ] = None,
    global_weight: Annotated[float | None, _option(METHOD, "SHARE", "Global part of a local model.")] = None,
    order: Annotated[int | None, _option(METHOD, "0|1|2", "Gaussian: degree of local means.")] = None,
    variance: Annotated[
        Literal["shared", "separate"] | None, _option(METHOD, None, "Gaussian: the regions' variance.")
    ] = None,
    bandwidth: Annotated[str | None, _option(METHOD, "H", "Parzen: kernel width, or one a channel.")] = None,
    loss: Annotated[Literal["log", "l2"] | None, _option(METHOD, None, "Parzen: the competition.")] = None,
    features: Annotated[str | None, _option(METHOD, "KIND", "raw, standardised, lab or lab+texture.")] = None,
    edges: Annotated[str | None, _option(METHOD, "auto|none|FILE", "Weights of the boundary.")] = None,
    max_num_iter: Annotated[int | None, _option(RUNNING, "N", "Cap on model updates.")] = None,
    tol: Annotated[float | None, _option(RUNNING, "SHARE", "Stop when fewer voxels change region.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, _option(RUNNING, None, "Where to run.")] = None,
    workers: Workers = None,
    max_memory: Annotated[str | None, _option(RUNNING, "SIZE", "Such as 2GB; then work in blocks.")] = None,
    scheduler: Annotated[str | None, _option(RUNNING, "ADDRESS", "Run blocks on a Dask cluster.")] = None,
) -> None:
    """The options that `segment` and `partition` share."""


def _with_common_options(declared: Callable[..., None]) -> Callable[..., None]:
    """Return the command that has a function's name, help and options, and the common ones."""

    def command(**options: Any) -> None:
        from .requests import build_request
        from .runner import run

        given = {name: value for name, value in options.items() if value is not None}
        raise typer.Exit(run(build_request(given, declared.__name__)))

    def panel(option: Parameter) -> int:
        return _PANELS.index(option.annotation.__metadata__[0].rich_help_panel)

    options = sorted(
        [*signature(_common).parameters.values(), *signature(declared).parameters.values()], key=panel
    )
    vars(command)["__signature__"] = Signature(options)
    command.__name__, command.__doc__ = declared.__name__, declared.__doc__
    return command


@_with_common_options
def segment(
    inputs: Inputs,
    mask: Annotated[
        str,
        _option(OUTPUTS, "MASK", ".png .tif .nii.gz .nrrd .zarr .npy .dcm, or a folder.", "--output", "-o"),
    ],
    overlay: Overlay = None,
    membership: Annotated[str | None, _option(OUTPUTS, "FILE", "The soft mask, from 0 to 1.")] = None,
    labels: Annotated[str | None, _option(OUTPUTS, "FILE", "A number for each object.")] = None,
    cutout: Annotated[str | None, _option(OUTPUTS, "PNG", "The object on transparency.")] = None,
    contours: Contours = None,
    mesh: Annotated[str | None, _option(OUTPUTS, "FILE", "The surface: .stl, .ply or .obj.")] = None,
    csv: Csv = None,
    summary: Summary = None,
    report: Report = None,
    ink: Annotated[
        bool | None, _option(OUTPUTS, None, "Write the mask as 1-bit pages, black on white.")
    ] = None,
    display: Display = None,
    max_faces: MaxFaces = None,
    force: Force = False,
    box: Annotated[str | None, _option(PROMPTS, "A:B,C:D", "The object is inside; in array order.")] = None,
    seeds: Annotated[str | None, _option(PROMPTS, "FILE", "Strokes, or 1 object, 2 background.")] = None,
    point: Annotated[list[str] | None, _option(PROMPTS, "I,J", "In the object; may be repeated.")] = None,
    background_point: Annotated[list[str] | None, _option(PROMPTS, "I,J", "Not in the object.")] = None,
    init: Annotated[str | None, _option(PROMPTS, "FILE", "A mask or membership to start from.")] = None,
    roi: Annotated[str | None, _option(PROMPTS, "FILE", "Ignore all outside this mask.")] = None,
    intensity_range: Annotated[
        str | None, _option(PROMPTS, "LOW:HIGH", "The object has only these intensities.", "--range")
    ] = None,
    foreground: Annotated[
        Literal["auto", "bright", "dark"] | None, _option(PROMPTS, None, "Which side is the object.")
    ] = None,
    objects: Annotated[
        Literal["auto", "thin", "small", "large"] | None,
        _option(PROMPTS, "KIND", "thin, small or large; with a box, all thin or small."),
    ] = None,
    connected: Connected = None,
    fill_holes: Annotated[bool | None, _option(CLEAN_UP, None, "Fill enclosed background.")] = None,
    shrink: Annotated[str | None, _option(CLEAN_UP, "LENGTH", "Take off a margin: voxels, or 2mm.")] = None,
    split: Annotated[bool | None, _option(CLEAN_UP, None, "Separate touching objects.")] = None,
    diameter: Annotated[str | None, _option(CLEAN_UP, "LENGTH", "Split into objects of this size.")] = None,
    min_size: Annotated[int | None, _option(CLEAN_UP, "VOXELS", "Drop smaller objects.")] = None,
    drop_border: Annotated[bool | None, _option(CLEAN_UP, None, "Drop objects at the image's edge.")] = None,
    keep_largest: Annotated[int | None, _option(CLEAN_UP, "N", "Keep so many objects.")] = None,
    grow: Annotated[str | None, _option(CLEAN_UP, "LENGTH", "Add a margin: voxels, or 2mm.")] = None,
    fill_slices: Annotated[bool | None, _option(CLEAN_UP, None, "Fill holes slice by slice.")] = None,
    prior: Annotated[str | None, _option(METHOD, "auto|none|FILE", "Added cost of being object.")] = None,
    solver: Annotated[
        Literal["primal-dual", "split", "level-set"] | None,
        _option(METHOD, "NAME", "primal-dual, split or level-set."),
    ] = None,
) -> None:
    """Segment images or volumes, and write each mask on its input's grid.

    regio segment photo.jpg -o mask.png --box 40:300,120:410 --cutout object.png

    regio segment ct.nii.gz -o lungs.nii.gz --point 90,140,30 --range=-1000:-400

    regio segment 'plate/*.tif' -o masks/ --split --csv nuclei.csv

    regio segment scan.zarr -o mask.zarr --max-memory 2GB
    """


@_with_common_options
def partition(
    inputs: Inputs,
    mask: Annotated[
        str,
        _option(OUTPUTS, "LABELS", ".seg.nrrd .dcm .nii.gz .tif .png .zarr, or a folder.", "--output", "-o"),
    ],
    csv: Annotated[str | None, _option(OUTPUTS, "FILE", "A row for each region: size and fraction.")] = None,
    mesh: Annotated[str | None, _option(OUTPUTS, "FILE", "Each surface, such as 'out/{region}.stl'.")] = None,
    names: Names = None,
    overlay: Overlay = None,
    contours: Contours = None,
    report: Report = None,
    display: Display = None,
    max_faces: MaxFaces = None,
    force: Force = False,
    count: Annotated[
        int | None, _option(REGIONS, "K", "So many phases, from the darkest.", "--regions")
    ] = None,
    seeds: Annotated[str | None, _option(REGIONS, "FILE", "Strokes: a value or colour for each.")] = None,
    init: Annotated[str | None, _option(REGIONS, "FILE", "A label map for the seeds to correct.")] = None,
    roi: Annotated[str | None, _option(REGIONS, "FILE", "Ignore all outside this mask.")] = None,
    add_channel: AddChannel = None,
    connected: Connected = None,
    min_size: Annotated[int | None, _option(CLEAN_UP, "VOXELS", "Merge smaller components.")] = None,
) -> None:
    """Divide images or volumes into any number of regions, and write each label map on its input's grid.

    regio partition rock.tif -o phases.tif --regions 3 --csv fractions.csv

    regio partition ct.nii.gz -o organs.seg.nrrd --seeds strokes.seg.nrrd --mesh 'organs/{region}.stl'

    regio partition t1.nii.gz --add-channel flair.nii.gz -o tissues.nii.gz --regions 4 --roi brain.nii.gz
    """


def fit(
    inputs: Inputs,
    output: Annotated[
        Path, _option(OUTPUTS, "MODEL", "The file to write, which ends in .regio.", "--output", "-o")
    ],
    seeds: Annotated[str, _option(REGIONS, "FILE", "Strokes: a value or colour for each; may hold {name}.")],
    roi: Annotated[str | None, _option(REGIONS, "FILE", "Ignore all outside this mask.")] = None,
    names: Names = None,
    force: Force = False,
    add_channel: AddChannel = None,
    series: Series = None,
    axes: Axes = None,
    frame: Annotated[str | None, _option(READING, "N", "The time point that was painted.")] = None,
    channel: Annotated[int | None, _option(READING, "N", "One channel; by default all.")] = None,
    channel_axis: ChannelAxis = None,
    spacing: Spacing = None,
    units: Units = None,
    workers: Workers = None,
) -> None:
    """Learn from strokes what regions look like, to find all of their kind with --model.

    regio fit a.tif b.tif --seeds '{name}_strokes.png' -o membranes.regio

    regio segment 'plate/*.tif' -o masks/ --model membranes.regio
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from .fitting import fit_files

    fit_files(**given)


def measure(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image, or a folder of slices.")],
    labels: Annotated[Path, typer.Option(metavar="FILE", help="Labels or a mask, from any program.")],
    csv: Csv = None,
    summary: Summary = None,
    force: Force = False,
    series: Series = None,
    axes: Axes = None,
    frame: Annotated[int | None, _option(READING, "N", "One time point; by default all.")] = None,
    channel: Annotated[int | None, _option(READING, "N", "One channel; by default all.")] = None,
    spacing: Spacing = None,
    units: Units = None,
) -> None:
    """Measure the objects of a label image.

    regio measure image.tif --labels labels.tif --csv table.csv
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from .measuring import measure_files

    measure_files(**given)
