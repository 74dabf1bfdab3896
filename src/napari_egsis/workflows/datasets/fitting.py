"""Fit or train a classifier on the labelled cases of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.batch.jobs import Row
from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.fitting.examples import Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.engine.training.arrays import labelled
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.cases import (
    Case,
    assumed_axes,
    assumed_spacing,
    count_frame_axes,
    load_instances,
    open_case_image,
)
from napari_egsis.io.frames import Frame, classifier_image, domain_of
from napari_egsis.io.labels import open_labels
from napari_egsis.io.source.matching import align_labels, region_of_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.trimaps import open_seeds
from napari_egsis.workflows.datasets.recipe import Recipe

_COMPLETE = "It has no seeds, so it counts as completely labelled: all else is background."


@dataclass(frozen=True)
class _Painted:
    row: Row
    frame: Frame
    seeds: Array | None
    objects: Array | None
    corner: tuple[int, ...]


def fit_cases(cases: Sequence[Case], recipe: Recipe) -> tuple[Model, list[Row]]:
    """Fit a model, with a row of `assumptions` per case with seeds. A bad case stops the fit."""
    images, domain, rows, names = _labelled([replace(one, instances=()) for one in cases], recipe)
    if not images:
        raise InputError(
            "No case has seeds. Paint the background and some objects of one image, and save those "
            "strokes under the image's name in the data set's folder 'seeds'."
        )
    examples = [Example(one.image, one.seeds, one.corner) for one in images]
    return _named(learn(examples, domain, recipe.settings), names), rows


def train_cases(
    cases: Sequence[Case], recipe: Recipe, plan: Plan, progress: Progress
) -> tuple[Model, list[Row]]:
    """Train a network on the cases that have instances or seeds. The rows are as for a fit."""
    images, domain, rows, names = _labelled(cases, recipe)
    if not images:
        raise InputError(
            "No image has labels. Save them under the image's name, in the folder 'instances' for "
            "objects, or in 'seeds' for strokes."
        )
    *_, model = rounds(images, domain, recipe.settings, plan, progress)
    return _named(model, names), rows


def _labelled(
    cases: Sequence[Case], recipe: Recipe
) -> tuple[list[LabelledImage], Domain, list[Row], dict[int, str]]:
    """The labelled frames and their domain, a row for each case, and the classes' names."""
    painted: list[_Painted] = []
    rows, names = [], dict[int, str]()
    for case in cases:
        if case.problem:
            raise InputError(f"{case.name}: {case.problem}")
        if case.seeds or case.instances:
            rows.append({"case": case.name, "assumptions": ""})
            painted += _painted(case, recipe.overrides, rows[-1], names)
    domain, images = domain_of([one.frame for one in painted]) if painted else Domain(2, 1), []
    for one in painted:
        with reading(one.frame.name, "an image"):
            image, said = classifier_image(one.frame, domain)
        one.row["assumptions"] = "\n".join(
            dict.fromkeys([*one.row["assumptions"].splitlines(), *said])
        )
        images.append(labelled(image, one.objects, one.seeds, one.corner))
    return images, domain, rows, names


def _named(model: Model, names: dict[int, str]) -> Model:
    return replace(model, class_names=tuple(names.get(i, "") for i in model.ids))


def _painted(case: Case, overrides: Overrides, row: Row, names: dict[int, str]) -> list[_Painted]:
    """A case's frames that have labels. Their classes' names are added to `names`."""
    path = case.seeds or case.instances[0]
    if case.image is None:
        raise InputError(f"{path} has no image of the same name.")
    if case.seeds:
        strokes = open_seeds(path, case.encoding, overrides.series)
    else:
        strokes = open_labels(path, overrides.series, indices=True)
    image = open_case_image(case.image, strokes, overrides, case.parts)
    part, region = region_of_labels(image, strokes), strokes.record.get("region")
    if part.shape != image.shape and (not region or region["level"]):
        raise InputError(
            f"{path} was painted on a coarser level of its image. A classifier learns at "
            "full resolution, so paint on level 0."
        )
    seeds = align_labels(strokes, part, path.name, case.image.name, strokes=bool(case.seeds))
    with reading(path, "seeds"):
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
    objects = None
    if case.instances:
        objects = load_instances(case, part, overrides.series).reshape(seeds.shape)
        said += [_COMPLETE] * (not case.seeds)
    if seeds.size > np.prod(strokes.shape):
        seeds = seeds.copy()
        seeds[1:] = 0
        said.append("The seeds have no frames, and were taken for those of the first.")
    row["assumptions"] = "\n".join(said)
    names |= {entry["id"]: entry["name"] for entry in strokes.record.get("classes", [])}
    corner, labels = list(starts.values()), (seeds if case.seeds else None, objects)
    return [
        _Painted(
            row,
            Frame.of(image, seeds.ndim - frames, tuple(np.add(place, corner[:frames]).astype(int))),
            _volume(labels[0], place),
            _volume(objects, place),
            (0, *corner[frames:])[-3:],
        )
        for place in np.ndindex(seeds.shape[:frames])
        if any(own is not None and own[place].any() for own in labels) or not (frames or case.seeds)
    ]


def _volume(labels: Array | None, place: tuple[int, ...]) -> Array | None:
    return None if labels is None else labels[place].reshape(-1, *labels.shape[-2:])
