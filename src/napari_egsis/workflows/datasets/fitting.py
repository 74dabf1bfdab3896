"""Fit a classifier to the cases of a data set that have seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.batch.jobs import Row
from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.fitting.examples import Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.cases import (
    Case,
    assumed_axes,
    assumed_spacing,
    count_frame_axes,
    open_case_image,
)
from napari_egsis.io.frames import Frame, classifier_image, domain_of
from napari_egsis.io.source.matching import align_labels, region_of_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.trimaps import open_seeds
from napari_egsis.workflows.datasets.recipe import Recipe


@dataclass(frozen=True)
class _Painted:
    row: Row
    frame: Frame
    seeds: Array
    corner: tuple[int, ...]


def fit_cases(cases: Sequence[Case], recipe: Recipe) -> tuple[Model, list[Row]]:
    """Fit a model, with a row of `assumptions` per case with seeds. A bad case stops the fit."""
    painted: list[_Painted] = []
    rows, names = [], dict[int, str]()
    for case in cases:
        if case.problem:
            raise InputError(f"{case.name}: {case.problem}")
        if case.seeds:
            rows.append({"case": case.name, "assumptions": ""})
            painted += _painted(case, recipe.overrides, rows[-1], names)
    if not painted:
        raise InputError(
            "No case has seeds. Paint the background and some objects of one image, and save those "
            "strokes under the image's name in the data set's folder 'seeds'."
        )
    domain, examples = domain_of([one.frame for one in painted]), []
    for one in painted:
        with reading(one.frame.name, "an image"):
            image, said = classifier_image(one.frame, domain)
        one.row["assumptions"] = "\n".join(
            dict.fromkeys([*one.row["assumptions"].splitlines(), *said])
        )
        examples.append(Example(image, one.seeds, one.corner))
    model = learn(examples, domain, recipe.settings)
    return replace(model, class_names=tuple(names.get(i, "") for i in model.ids)), rows


def _painted(case: Case, overrides: Overrides, row: Row, names: dict[int, str]) -> list[_Painted]:
    """A case's frames that have strokes. Their classes' names are added to `names`."""
    if case.image is None or case.seeds is None:
        raise InputError(f"{case.seeds} has no image of the same name.")
    strokes = open_seeds(case.seeds, case.encoding, overrides.series)
    image = open_case_image(case.image, strokes, overrides, case.parts)
    part, region = region_of_labels(image, strokes), strokes.record.get("region")
    if part.shape != image.shape and (not region or region["level"]):
        raise InputError(
            f"{case.seeds} was painted on a coarser level of its image. A classifier learns at "
            "full resolution, so paint on level 0."
        )
    seeds = align_labels(strokes, part, case.seeds.name, case.image.name, strokes=True)
    with reading(case.seeds, "seeds"):
        seeds = whole_numbers(seeds, "The seeds", "Paint 1 on the background, and 2 on objects.")
    frames = count_frame_axes(image, strokes.record.get("stack"))
    said = assumed_axes(long_axes := image.squeezed()) + assumed_spacing(long_axes, frames)
    space = image.without_channels().arranged()
    starts = dict.fromkeys(space.names, 0)
    if region and part.shape != image.shape:
        long = [
            n for n, length in zip(image.names, image.shape, strict=True) if n != "C" and length > 1
        ]
        starts |= {name: span[0] for name, span in zip(long, region["window"], strict=True)}
    seeds = seeds.reshape([part.length(name) for name in space.names])
    if seeds.size > np.prod(strokes.shape):
        seeds = seeds[:1]
        said.append("The seeds have no frames, and were taken for those of the first.")
    row["assumptions"] = "\n".join(said)
    names |= {entry["id"]: entry["name"] for entry in strokes.record.get("classes", [])}
    corner = list(starts.values())
    return [
        _Painted(
            row,
            Frame.of(image, seeds.ndim - frames, tuple(np.add(place, corner[:frames]).astype(int))),
            seeds[place].reshape(-1, *seeds.shape[-2:]),
            (0, *corner[frames:])[-3:],
        )
        for place in np.ndindex(seeds.shape[:frames])
        if seeds[place].any()
    ]
