"""Images, seeds, truth and whole cases as napari's layer data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from napari.utils.colormaps import DirectLabelColormap

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.io.cases import NO_OVERRIDES, Case, load_truths, open_case_image
from napari_egsis.io.painted_on import ENTRY
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels, region_of_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.trimaps import open_seeds, open_truth
from napari_egsis.plugin.layers.colormaps import colormap, kept_colormap
from napari_egsis.plugin.layers.notes import KEY, LayerData, noted
from napari_egsis.project.classes import Class
from napari_egsis.project.images import Origin, ProjectImage, as_shown, placement_of

SEEDS_OPACITY, RESULT_OPACITY, TRIMAP_OPACITY = 1.0, 0.4, 0.3
SHAPES_LOOK = {"face_color": "transparent", "edge_color": "white", "edge_width": 2}


def image_data(
    source: Source, name: str, origin: Origin | None = None, **options: Any
) -> LayerData:
    image = ProjectImage.of(source, name)
    levels, notes = list(image.pixels.levels or ()), image.notes
    notes |= {"file": origin.as_plain()} if origin else {}
    notes |= {"role": "image"} if "channel_axis" in notes else {}
    look = {"name": name, "multiscale": len(levels) > 1, "metadata": {KEY: notes}}
    return levels if len(levels) > 1 else levels[0], image.options | look | options, "image"


def located(layer: LayerData, source: Source) -> LayerData:
    """Add the source's axes and calibration to layer data, keeping the options that it has."""
    data, options, kind = layer
    placed, notes = placement_of(source)
    entries = options.get("metadata", {}).get(KEY, {}) | notes
    return data, placed | options | {"metadata": {KEY: entries}}, kind


def labels_data(source: Source, name: str, role: str | None = None) -> LayerData:
    """Layer data for a file of labels, in the role that its record gives it."""
    shown, role = as_shown(source), role or source.record.get("role", "labels")
    data = shown.levels[0]
    if role == "truth":
        return located(truth_data(shown.read(), name), shown)
    if role == "seeds":
        return located(seeds_data(shown.read(), name, notes=_recorded(source)), shown)
    options: dict[str, Any] = {"name": name, "metadata": noted(role, **_recorded(source))}
    if role in ("result", "kept"):
        colors = colormap([], background=False) if role == "result" else kept_colormap()
        options |= {"colormap": colors, "opacity": RESULT_OPACITY}
    if len(shown.levels) > 1 and not shown.in_memory:
        data, options["multiscale"] = list(shown.levels), True
    return located((data, options, "labels"), shown)


def seeds_data(
    seeds: Array,
    name: str,
    classes: Sequence[Class] = (),
    notes: dict[str, Any] | None = None,
    **options: Any,
) -> LayerData:
    metadata = noted("seeds", **{"classes": list(map(asdict, classes))} | (notes or {}))
    look = {"colormap": colormap(classes, background=True), "opacity": SEEDS_OPACITY}
    return seeds, {"name": name, "metadata": metadata, **look, **options}, "labels"


def trimap_data(
    seeds: Array, name: str, notes: dict[str, Any] | None = None, **options: Any
) -> LayerData:
    """A trimap covers most of the picture, so it is faint. Without foreground, it marks a box."""
    box = {"box": bool(seeds.max() == BACKGROUND)}
    return seeds_data(seeds, name, notes=box | (notes or {}), opacity=TRIMAP_OPACITY, **options)


def truth_data(truth: Array, name: str, background: int | None = None, **options: Any) -> LayerData:
    if truth.max() == 255:
        options["colormap"] = DirectLabelColormap(
            color_dict={0: "transparent", 128: "gray", None: "white"}
        )
    metadata = noted("truth", background=background)
    return truth, {"name": name, "metadata": metadata, **options}, "labels"


def case_data(case: Case, overrides: Overrides = NO_OVERRIDES) -> list[LayerData]:
    """A layer for each of a case's files. The seeds come last, so that napari selects them."""
    seeds = open_seeds(case.seeds, case.encoding, overrides.series) if case.seeds else None
    layers = []
    if case.image:
        image = open_case_image(case.image, seeds, overrides, case.parts)
        origin = Origin(case.image, overrides.series, case.parts)
        layers.append(image_data(image, case.name, origin))
    else:
        image = seeds or open_truth(case.truths[0], overrides.series)
    space = as_shown(image.without_channels())
    for path, truth in zip(case.truths, load_truths(case, image, overrides.series), strict=True):
        name = f"{case.name} {path.parent.name if len(case.truths) > 1 else 'truth'}"
        labels, visible = truth.labels.reshape(space.shape), not (case.image or case.seeds)
        layers.append(located(truth_data(labels, name, truth.background, visible=visible), space))
    if seeds:
        image = region_of_labels(image, seeds) if case.image else image
        space = as_shown(image.without_channels())
        labels = align_labels(seeds, image, f"the seeds of {case.name}", "its image", strokes=True)
        make = trimap_data if case.encoding == "trimap" else seeds_data
        made = make(labels.reshape(space.shape), f"{case.name} seeds", notes=_recorded(seeds))
        layers.append(located(made, space))
    return as_opened(layers, case.key)


def as_opened(layers: list[LayerData], case: str = "") -> list[LayerData]:
    """Mark the image and its truth as opened for work, so that a project may take them."""
    for _, options, kind in layers:
        entries = options.setdefault("metadata", {}).setdefault(KEY, {})
        if kind == "image" or entries.get("role") == "truth":
            entries["opened"] = case
    return layers


def _recorded(labels: Source) -> dict[str, Any]:
    return {
        name: labels.record[name]
        for name in ("settings", "stack", "box", "region", "object_classes", "predecessors", ENTRY)
        if name in labels.record
    }
