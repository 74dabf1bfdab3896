"""The options that several commands share. The settings' flags derive from `Settings`."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from napari_egsis.errors import InputError
from napari_egsis.evaluation.study import PRESET
from napari_egsis.io.access import check_writable
from napari_egsis.io.settings_file import check_names, read_settings
from napari_egsis.io.source.image import Drawn
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.scoring.rules import Mixed
from napari_egsis.settings import PRESETS, Settings
from napari_egsis.workflows.datasets.recipe import OBJECT_SETTINGS, Recipe

Dataset = Annotated[
    Path,
    typer.Argument(help="A folder in GrabCut's layout, or with images/ seeds/ truth/ instances/."),
]
SeedsFolder = Annotated[
    str | None,
    typer.Option(
        "--seeds", help="The folder of seeds: lasso or seeds by default; rect is a box alone."
    ),
]
Pattern = Annotated[
    str | None,
    typer.Option(
        help="How the files' names make images, such as '{well}_s{site}_w{channel}', in place of "
        "the usual conventions. With 'none', each file is an image."
    ),
]
Channels = Annotated[
    str,
    typer.Option(
        help="Which of the image's channels the classifier is for, if it has more: names, or "
        "numbers from 1. The table measures all.",
        show_default=False,
    ),
]
WorkerCount = Annotated[
    int, typer.Option("--workers", min=1, max=256, help="How many processes to use.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this dask cluster instead.")
]
MixedPixels = Annotated[
    Mixed,
    typer.Option(
        help="What to do with the truth's mixed pixels. The thesis counts them as foreground."
    ),
]
TruthBackground = Annotated[
    int | None,
    typer.Option(min=0, help="The truth's background label. Unless it is 0, 0 is left out."),
]
VoidLabel = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL", help="A label of the truth to leave out, such as 255, or 'none'."
    ),
]
Clicks = Annotated[
    bool, typer.Option("--clicks", help="Also count the clicks that a simulated user needs.")
]
CsvFile = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Write a row per case to this file.")
]
ReportFile = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Write an HTML report to this file.")
]

_RECIPE_OPTIONS: dict[str, tuple[Any, str]] = {
    "preset": (Literal["default", "thesis"], "The settings to start from."),
    "settings": (Path, "A settings file to start from, as the dock saves it."),
    **{item.name: (item.type, item.metadata["help"]) for item in fields(Settings)},
}
_OVERRIDE_OPTIONS: dict[str, tuple[Any, str]] = {
    "spacing": (str, "A pixel's size in place of the file's, such as 6,1,1 or 2,0.5,0.5um."),
    "axes": (str, "The image's axes in place of the file's: letters of TCZYX, such as ZCYX."),
    "series": (str, "Which image of a file that holds several: its number or its name."),
    "channel_axis": (int, "Where the channels are, in place of the file's word."),
    "masks": (Drawn, "How masks lie over photographs with an EXIF rotation, if they do not tell."),
}
_OBJECTS_OPTION: dict[str, tuple[Any, ...]] = {
    "objects": (bool, "Find all objects like the painted ones, and give each an id.", "--objects")
}


def takes_recipe(command: Callable[..., None], without: str = "") -> Callable[..., None]:
    """Replace the `recipe` parameter with the flags that make one; `without` hides another."""
    flags = _OBJECTS_OPTION | _RECIPE_OPTIONS | _OVERRIDE_OPTIONS
    return _takes(command, "recipe", _recipe_of_kind, flags, without)


def takes_fitting_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Like `takes_recipe`, but without `--objects`: a classifier gives both classes and objects."""
    return _takes(command, "recipe", _recipe, _RECIPE_OPTIONS | _OVERRIDE_OPTIONS, "")


def takes_training_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Like `takes_fitting_recipe`, with only those settings that a trained network has."""
    own = {name: _RECIPE_OPTIONS[name] for name in ("channels", *OBJECT_SETTINGS)}
    make = partial(_recipe, preset=None, settings=None, method=None)
    return _takes(command, "recipe", make, own | _OVERRIDE_OPTIONS, "")


def takes_overrides(command: Callable[..., None]) -> Callable[..., None]:
    return _takes(command, "overrides", Overrides.parse, _OVERRIDE_OPTIONS, "")


def _takes(
    command: Callable[..., None],
    parameter: str,
    make: Callable[..., Any],
    options: Mapping[str, tuple[Any, ...]],
    without: str,
) -> Callable[..., None]:
    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in options}
        command(**{parameter: make(**flags)}, **arguments)

    own = [
        p
        for p in inspect.signature(command).parameters.values()
        if p.name not in (parameter, without)
    ]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None,
                typer.Option(*spelt, help=text, rich_help_panel="Settings", show_default=False),
            ],
        )
        for name, (kind, text, *spelt) in options.items()
    ]
    with_flags.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in own + added}
    return with_flags


def _recipe(preset: str | None, settings: Path | None, **flags: Any) -> Recipe:
    overrides = Overrides.parse(**{name: flags.pop(name) for name in _OVERRIDE_OPTIONS})
    if preset and settings:
        raise InputError("Give --preset or --settings, not both.")
    usual = "thesis" if flags["method"] == "thesis" else "default"
    start = read_settings(settings) if settings else PRESETS[preset or usual]
    changed = replace(start, **{name: value for name, value in flags.items() if value is not None})
    return Recipe(changed, overrides)


def _recipe_of_kind(objects: bool | None, **flags: Any) -> Recipe:
    recipe = replace(_recipe(**flags), objects=bool(objects))
    check_settings_apply(recipe, [name for name, value in flags.items() if value is not None])
    return recipe


def check_settings_apply(recipe: Recipe, names: Collection[str]) -> None:
    if not recipe.objects and set(names) & set(OBJECT_SETTINGS):
        raise InputError("--parting and --min-size are for objects. Add --objects.")
    if "prior_model" in names and "prior" not in names and recipe.settings.prior == "none":
        raise InputError("--prior-model names the weights of a prior. Add --prior sam2.")


def parse_grid(variations: list[str]) -> dict[str, list[Any]]:
    """Parse texts such as `superpixels=50,100` into the values of each setting."""
    grid: dict[str, list[Any]] = {}
    for text in variations:
        name, _, values = (part.strip() for part in text.partition("="))
        if not values:
            raise InputError(
                f"--vary takes NAME=VALUE,VALUE, such as superpixels=50,100, not {text!r}."
            )
        found: list[Any] = [value.strip() for value in values.split(",")]
        if name != PRESET:
            check_names({name: values})
            found = [_typed(name, value) for value in found]
        grid[name] = list(dict.fromkeys(grid.get(name, []) + found))
    return grid


def _typed(name: str, text: str) -> Any:
    """Text that is not of the setting's type stays text, for `Settings` to refuse."""
    kind = type(getattr(Settings(), name))
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        return text


def check_table(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"The table is a CSV file, so {path} must end in .csv.")
    check_writable(path)
