"""The samples under File > Open Sample. None needs a download."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.ndimage import center_of_mass, distance_transform_edt
from skimage import data, draw

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.plugin.contributions import scenes
from napari_egsis.plugin.contributions.cases import as_true_objects
from napari_egsis.plugin.layers.layer_data import (
    as_opened,
    image_data,
    located,
    seeds_data,
    trimap_data,
    truth_data,
)
from napari_egsis.plugin.layers.notes import LayerData
from napari_egsis.project.classes import Class, usual_class
from napari_egsis.settings import Settings

_PLANE = Axis("Y", 0.5, "micrometer"), Axis("X", 0.5, "micrometer")


def photograph() -> list[LayerData]:
    """scikit-image's coffee cup, by Rachel Michetti (CC0)."""
    image = data.coffee()
    seeds = np.zeros(image.shape[:2], np.uint8)
    _stroke(seeds, OBJECT, 4, (40, 240), (150, 290), (270, 290), (350, 250), (250, 110), (170, 130))
    _stroke(seeds, OBJECT, 4, (110, 425), (200, 455), (290, 370))
    _stroke(seeds, BACKGROUND, 4, (25, 130), (120, 40), (340, 45), (385, 130))
    _stroke(seeds, BACKGROUND, 4, (30, 460), (190, 550), (375, 450))
    return as_opened(
        [
            image_data(Source.of(image, "YXC", rgb=True), "coffee"),
            seeds_data(seeds, "coffee seeds", notes=_with()),
        ]
    )


def textures() -> list[LayerData]:
    image, truth = scenes.textured_scene()
    inside = truth == OBJECT
    seeds = OBJECT * (distance_transform_edt(inside) > 16) + (distance_transform_edt(~inside) > 7)
    return as_opened(
        [
            image_data(Source.of(image, "YXC", rgb=True), "textures"),
            truth_data(truth, "textures truth", visible=False),
            trimap_data(seeds.astype(np.uint8), "textures seeds", notes=_with()),
        ]
    )


def nuclei() -> list[LayerData]:
    image, truth, centres = scenes.nuclei_scene()
    seeds = np.zeros_like(truth)
    for centre in centres[:5]:
        seeds[draw.disk(centre, 5)] = OBJECT
    _stroke(seeds, BACKGROUND, 3, (148, 30), (128, 200), (135, 340), (158, 430))
    return as_opened(
        [
            image_data(Source.of(image), "nuclei"),
            as_true_objects(truth_data(truth, "nuclei truth", visible=False)),
            seeds_data(seeds, "nuclei seeds", notes=_with(reach="image")),
        ]
    )


def two_channels() -> list[LayerData]:
    image, truth, centres, positive = scenes.marker_scene()
    seeds = np.zeros_like(truth)
    for label, own in ((2, centres[~positive]), (3, centres[positive])):
        for centre in own[::4][:4]:
            seeds[draw.disk(centre, 5)] = label
    _background_stroke(seeds, truth, 120)
    source = Source((image,), Geometry((Axis("C"), *_PLANE)), channel_names=("DAPI", "marker"))
    classes = _classes({2: "negative", 3: "positive"})
    return _objects_sample("two channels", source, truth, seeds, classes)


def time_lapse() -> list[LayerData]:
    image, truth, _ = scenes.time_lapse_scene()
    seeds = np.zeros_like(truth)
    frame = (len(image) - 1) // 2  # napari shows the middle frame first.
    for centre in center_of_mass(truth[frame] > 0, truth[frame], [2, 4, 7, 9, 11]):
        seeds[frame][draw.disk(centre, 4)] = OBJECT
    _background_stroke(seeds[frame], truth[frame], 110)
    source = Source((image,), Geometry((Axis("T", 1.0, "hour"), *_PLANE)))
    return _objects_sample("time-lapse", source, truth, seeds)


def volume() -> list[LayerData]:
    image, truth = scenes.volume_scene()
    seeds, scale = np.zeros_like(truth), scenes.VOLUME_SPACING
    _stroke(seeds[11], BACKGROUND, 2, (100, 10), (10, 10), (10, 118), (100, 118))
    _stroke(seeds[11], 2, 2, (40, 38), (56, 32), (72, 38))
    _stroke(seeds[11], 3, 2, (32, 76), (39, 93), (56, 100), (73, 93))
    _stroke(seeds[11], 4, 2, (48, 76), (64, 76))
    classes = _classes({2: "outer chamber", 3: "wall", 4: "inner chamber"})
    return as_opened(
        [
            image_data(Source.of(image, "ZYX"), "volume", scale=scale),
            truth_data(truth, "volume truth", visible=False, scale=scale),
            seeds_data(seeds, "volume seeds", classes, _with(), scale=scale),
        ]
    )


def _objects_sample(
    name: str, source: Source, truth: Array, seeds: Array, classes: Sequence[Class] = ()
) -> list[LayerData]:
    """The layers of a calibrated image in which all objects like the painted ones are found."""
    space = source.without_channels()
    true_objects = as_true_objects(truth_data(truth, f"{name} truth", visible=False))
    marks = seeds_data(seeds, f"{name} seeds", classes, _with(reach="image"))
    return as_opened(
        [image_data(source, name), located(true_objects, space), located(marks, space)]
    )


def _classes(names: dict[int, str]) -> list[Class]:
    return [replace(usual_class(label), name=name) for label, name in names.items()]


def _with(**settings: Any) -> dict[str, Any]:
    """Each sample brings its settings, so that it does not inherit another's."""
    return {"settings": asdict(Settings(**settings))}


def _stroke(plane: Array, label: int, radius: int, *corners: tuple[int, int]) -> None:
    for start, end in pairwise(corners):
        for point in zip(*draw.line(*start, *end), strict=True):
            plane[draw.disk(point, radius, shape=plane.shape)] = label


def _background_stroke(plane: Array, truth: Array, row: int) -> None:
    """Paint the background along a row that runs between the objects, and never on one."""
    _stroke(plane, BACKGROUND, 3, (row, 25), (row, plane.shape[1] - 25))
    plane[(plane == BACKGROUND) & (distance_transform_edt(truth == 0) < 2)] = 0
