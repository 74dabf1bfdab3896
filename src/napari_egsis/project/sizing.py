"""Give a project's image the pixel size that the user chose, in a way that can be taken back.

The image's notes keep three things apart: what the image had at first, the size that was given to
this image, and the size that was given to its whole folder. Each overrules the one before.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.io.source.transforms import layer_matrix
from napari_egsis.io.source.units import convert, parse_unit, rounded
from napari_egsis.project.calibration import AS_NOTED, geometry_note, transform_for
from napari_egsis.project.images import ProjectImage

GIVEN = "given_size"
PLACING = ("scale", "translate", "units")
"""The options of an image that change with its pixel size."""


def given_sizes(image: ProjectImage) -> tuple[PixelSize, PixelSize]:
    """The size that was given to the image itself, and the one that it has from its folder."""
    noted = _noted(image)
    return PixelSize.from_plain(noted.get("own")), PixelSize.from_plain(noted.get("folder"))


def given_size(image: ProjectImage) -> PixelSize:
    """All that replaces the size in the image's file."""
    own, folder = given_sizes(image)
    return own | folder


def resize(
    image: ProjectImage,
    own: PixelSize,
    folder: PixelSize,
    channel_axis: int | None = AS_NOTED,
) -> None:
    """Replace the given sizes. Without any, the image is again as it was opened."""
    first = _noted(image).get("first") or {
        "options": {name: image.options[name] for name in PLACING},
        "geometry": image.notes.get("geometry"),
    }
    notes = {name: value for name, value in image.notes.items() if name not in (GIVEN, "geometry")}
    notes |= {"geometry": first["geometry"]} if first["geometry"] else {}
    options = image.options | first["options"]
    if size := own | folder:
        opened = replace(image, options=options, notes=notes)
        before = opened.geometry(channel_axis)
        after = size.given_to(before)
        options = options | _placed(options, after)
        # The note keeps its own names of the axes, so that another channel axis can be chosen.
        named = opened.geometry()
        axes = (
            one if new == old else replace(new, name=one.name, stated=one.stated)
            for one, old, new in zip(named.axes, before.axes, after.axes, strict=True)
        )
        notes |= geometry_note(named.with_axes(axes), options, image.shapes[0])
        notes[GIVEN] = {"first": first, "own": own.as_plain(), "folder": folder.as_plain()}
    image.options, image.notes = options, notes


def _noted(image: ProjectImage) -> dict[str, Any]:
    """The note on given sizes, unless the layer's scale has since been set in another way."""
    shown = image.notes.get("geometry", {}).get("shown")
    current = shown == [list(image.options["scale"]), list(image.options["units"])]
    return image.notes.get(GIVEN, {}) if current else {}


def _placed(options: dict[str, Any], geometry: Geometry) -> dict[str, Any]:
    """Stretch a layer's transform to the geometry's steps. Its rotation stays."""
    wanted = transform_for(geometry)
    factors = wanted["scale"] / np.linalg.norm(layer_matrix(options)[:-1, :-1], axis=0)
    moves = [
        convert(*old, parse_unit(unit)[1]) if old[1] else factor
        for old, unit, factor in zip(
            map(parse_unit, options["units"]), wanted["units"], factors, strict=True
        )
    ]
    return {
        "scale": list(map(rounded, factors * options["scale"])),
        "translate": np.multiply(moves, options["translate"]).tolist(),
        "units": wanted["units"],
    }
