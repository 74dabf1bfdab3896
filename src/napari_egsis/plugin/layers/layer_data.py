"""Images, seeds, truth and whole cases as napari's layer data."""

from collections.abc import Sequence
from typing import Any

from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.errors import check_same_shape
from napari_egsis.io.cases import Case, channels_of, load_truths, space_of
from napari_egsis.io.pictures import Stored, read_image
from napari_egsis.io.trimaps import read_seeds_file
from napari_egsis.plugin.layers.classes import Class, colormap
from napari_egsis.plugin.layers.notes import LayerData, noted

SEEDS_OPACITY, RESULT_OPACITY = 0.6, 0.45
SHAPES_LOOK = {"face_color": "transparent", "edge_color": "white", "edge_width": 2}


def image_data(stored: Stored, name: str, **options: Any) -> LayerData:
    """Channels other than red, green and blue come first, where napari gives them a slider."""
    pixels, axis = stored
    if axis is None:
        return pixels, {"name": name, "rgb": False, **options}, "image"
    if pixels.shape[axis] == 3 and axis == pixels.ndim - 1:
        return pixels, {"name": name, "rgb": True, **options}, "image"
    first = pixels.transpose(axis, *(a for a in range(pixels.ndim) if a != axis))
    return (
        first,
        {"name": name, "rgb": False, "metadata": noted("image", channel_axis=0), **options},
        "image",
    )


def seeds_data(
    seeds: Array,
    name: str,
    classes: Sequence[Class] = (),
    notes: dict[str, Any] | None = None,
    **options: Any,
) -> LayerData:
    metadata = noted("seeds", **{"classes": list(classes)} | (notes or {}))
    look = {"colormap": colormap(classes, background=True), "opacity": SEEDS_OPACITY}
    return seeds, {"name": name, "metadata": metadata, **look, **options}, "labels"


def trimap_data(
    seeds: Array, name: str, notes: dict[str, Any] | None = None, **options: Any
) -> LayerData:
    """A trimap covers most of the picture, so it is faint. Without foreground, it marks a box."""
    box = {"box": bool(seeds.max() == BACKGROUND)}
    return seeds_data(seeds, name, notes=box | (notes or {}), opacity=0.3, **options)


def truth_data(truth: Array, name: str, **options: Any) -> LayerData:
    if truth.max() == 255:
        options["colormap"] = DirectLabelColormap(
            color_dict={0: "transparent", 128: "gray", None: "white"}
        )
    return truth, {"name": name, "metadata": noted("truth"), **options}, "labels"


def case_data(case: Case, spacing: Sequence[float] | None = None) -> list[LayerData]:
    """Whatever files the case has, with the seeds last, and so selected. The truth is hidden."""
    seeds = read_seeds_file(case.seeds, case.encoding) if case.seeds else None
    stored = read_image(case.image) if case.image else None
    shape = None if seeds is None else seeds.shape
    if stored:
        stored = Stored(stored.pixels, channels_of(stored, shape))
        check_same_shape(
            f"the seeds of {case.name}", shape or space_of(stored), "its image", space_of(stored)
        )
        shape = space_of(stored)
    truths = load_truths(case, shape)
    scale: dict[str, Any] = (
        {"scale": checked_spacing(spacing, len(shape))} if spacing and shape else {}
    )
    layers = [image_data(stored, case.name, **scale)] if stored else []
    for path, truth in zip(case.truths, truths, strict=True):
        suffix = path.parent.name if len(truths) > 1 else "truth"
        layers.append(
            truth_data(truth, f"{case.name} {suffix}", visible=not (stored or case.seeds), **scale)
        )
    if seeds is not None:
        make = trimap_data if case.encoding == "trimap" else seeds_data
        layers.append(make(seeds, f"{case.name} seeds", **scale))
    return layers
