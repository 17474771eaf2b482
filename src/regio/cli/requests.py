"""From the options that were typed, and saved settings, to one `Request`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..report import ADDED_CHANNELS, ARRAY_ARGUMENTS, CLEAN_UP, OUTPUT_OPTIONS, SavedSettings, load_settings
from . import parsing
from .tasks import OUTPUT_KINDS, Request

_SYNTAX: dict[str, tuple[Callable[[str], Any], str]] = {
    "box": (parsing.box, "start:stop for each axis, such as 40:300,120:410"),
    "intensity_range": (parsing.interval, "LOW:HIGH, such as --range=-1000:-400"),
    "smoothness": (parsing.auto_or_number, "a number, such as 2.5, or auto"),
    "window": (parsing.window, "a number of voxels, a length such as 2mm, adaptive or none"),
    "bandwidth": (parsing.bandwidth, "a number, one for each channel such as 4,2,2, or auto"),
    "names": (parsing.words, "a name for each region, such as pore,clay,quartz"),
    "series": (parsing.index_or_name, "a number or a name"),
    "frame": (parsing.frame, "a number from 0, or all"),
    "channel_axis": (parsing.axis, "a number from 0, or none"),
    "spacing": (parsing.numbers, "a number for each axis, such as 2,0.5,0.5"),
    "display": (parsing.display, "LOW:HIGH, such as --display=-160:240, or a CT window such as lung"),
    **dict.fromkeys(("diameter", "shrink", "grow"), (parsing.length, "voxels, or a length such as 2mm")),
}
READ_OPTIONS = ("series", "axes", "frame", "channel", "channel_axis", "spacing", "units")
_SEGMENT = (
    *("box", "intensity_range", "foreground", "objects", "solver", "smoothness", "features"),
    *("connected", "fill_holes", "min_size", "count", "max_num_iter", "tol"),
)
_MODELS = ("auto", "gaussian", "parzen")
_MODEL_OPTIONS = {
    "Gaussian": ("window", "global_weight", "order", "variance"),
    "Parzen": ("window", "global_weight", "bandwidth", "loss"),
}


def parsed(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return options with their text turned into values."""
    return {
        name: parsing.parse(name, value, *_SYNTAX[name]) if name in _SYNTAX else value
        for name, value in given.items()
    }


def build_request(given: Mapping[str, Any], command: str = "segment") -> Request:
    """Combine the options that were given, by parameter name, with the settings that they override."""
    values = parsed(given)
    saved = load_settings(values["settings"]) if "settings" in values else SavedSettings(command=command)
    if saved.command != command:
        raise InputError(f"These settings come from `regio {saved.command}`. Use that command with them.")

    segment = {**saved.segment, **_pick(values, _SEGMENT)}
    if "spacing" in values:
        segment.pop("spacing", None)  # Typed, it goes to the reader, and so into the outputs.
    if (model := _model(values, saved.segment.get("model"))) is not None:
        segment["model"] = model
    arrays = _pick(values, ARRAY_ARGUMENTS)
    for name in ("edges", "prior"):
        if arrays.get(name) in ("auto", "none"):
            segment[name] = None if arrays.pop(name) == "none" else "auto"

    needs = (*arrays, *_pick(values, [ADDED_CHANNELS]))
    arrays |= {f"{ADDED_CHANNELS} {i}": text for i, text in enumerate(values.get(ADDED_CHANNELS, ()))}
    is_trained = isinstance(segment.get("model"), dict) and segment["model"].get("type") == "TrainedModel"
    if command == "partition" and not (
        is_trained or segment.get("count") is not None or arrays.keys() & {"seeds", "init"} or saved.needs
    ):
        raise InputError(
            "Say which regions to find: --regions K for so many phases, --seeds FILE, or --model FILE."
        )

    points = dict(saved.points)
    for side, option in (("object", "point"), ("background", "background_point")):
        if option in values:
            example = "an index for each axis, such as 120,85"
            points[side] = [parsing.parse(option, text, parsing.indices, example) for text in values[option]]
    for name in saved.needs:
        if name not in values and not (name == "seeds" and "point" in values):
            raise InputError(
                f"These settings come from a run with {parsing.flag(name)}, and do not hold that file. "
                f'Pass {parsing.flag(name)} again, or remove it from their "needs".'
            )

    overridden = ("axes", "channel_axis") if values.keys() & {"axes", "channel_axis"} else ()
    read = {name: value for name, value in saved.read.items() if name not in overridden} | _pick(
        values, READ_OPTIONS
    )
    clean_up, outputs = (
        _in_use(saved.clean_up, values, CLEAN_UP),
        _in_use(saved.outputs, values, OUTPUT_OPTIONS),
    )
    if outputs.get("ink") and not is_trained:
        segment.setdefault("foreground", "dark")
    split = values.get("split", saved.split or "diameter" in clean_up)
    if not split:
        clean_up.pop("diameter", None)
    return Request(
        inputs=values["inputs"],
        outputs=_pick(values, OUTPUT_KINDS),
        settings=SavedSettings(segment, read, points, split, needs, clean_up, outputs, command),
        arrays=arrays,
        machine=_pick(values, ("device", "workers")),
        settings_files=[
            Path(values[name]) for name in ("settings", "model") if values.get(name) not in (None, *_MODELS)
        ],
        force=values["force"],
        **_pick(values, ("max_memory", "scheduler")),
    )


def _in_use(saved: Mapping[str, Any], values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return a section of the settings. An option that is typed as 0, or turned off, leaves it."""
    return {name: value for name, value in {**saved, **_pick(values, names)}.items() if value}


def _pick(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}


def _model(values: Mapping[str, Any], saved: Any) -> Any:
    """Return the model in its JSON form, or None if no option speaks of it."""
    options = _pick(values, _MODEL_OPTIONS["Gaussian"] + _MODEL_OPTIONS["Parzen"])
    name = values.get("model")
    if name not in (None, *_MODELS):
        from ..io.trained_model import load_model

        if not Path(name).suffix and not Path(name).exists():
            raise InputError(f"--model is {name!r}. Use {', '.join(_MODELS)}, or a file from `regio fit`.")
        saved, name = load_model(name).to_json(), None
        if not options:
            return saved
    if not options and name in (None, "auto"):
        return name
    base = saved if isinstance(saved, dict) else {}
    implied = "Gaussian" if options.keys() <= set(_MODEL_OPTIONS["Gaussian"]) else "Parzen"
    kind = base.get("type", implied) if name is None else implied if name == "auto" else name.capitalize()
    for option in options:
        if option not in _MODEL_OPTIONS.get(kind, ()):
            raise InputError(
                f"{parsing.flag(option)} does not apply to the {kind} model. Drop it, or change --model."
            )
    return {**(base if base.get("type") == kind else {}), "type": kind, **options}
