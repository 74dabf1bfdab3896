"""Describe a measurement's objects, and learn their classes from the examples of a whole set."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.phenotypes.features import describe, reach
from napari_egsis.engine.phenotypes.model import PhenotypeModel
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.io.frames import Frame, domain_of
from napari_egsis.measuring.owners import owned_tiles
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.exports.measurement import PLACES, Measurement
from napari_egsis.workflows.fitting import classifier_image_of
from napari_egsis.workflows.set_labels import SetLabels
from napari_egsis.workflows.steps.tiled import pixels_in, sized, spacing_of


@dataclass(frozen=True)
class FeatureSpace:
    """How objects are described, so that those of all images compare with the examples."""

    domain: Domain
    dinov2: str | None


@dataclass(frozen=True, eq=False)
class Described:
    """The objects of one plane or volume."""

    ids: Array
    features: Array


@dataclass(frozen=True, eq=False)
class Phenotypes:
    space: FeatureSpace
    model: PhenotypeModel

    def of(self, described: list[Described]) -> pd.DataFrame:
        """Each object's probabilities, by id and class. A track has the mean over its frames."""
        parts = [
            pd.DataFrame(self.model.probabilities(one.features), one.ids, self.model.classes)
            for one in described
        ]
        if len(parts) > 1:
            return pd.concat(parts).groupby(level=0).mean()
        return parts[0] if parts else pd.DataFrame(columns=self.model.classes, dtype=float)


class Examples:
    """It keeps the features of the examples, so that a click costs only its own object."""

    def __init__(self) -> None:
        self._known: dict[str, dict[Hashable, Array]] = {}

    def fit(self, project: Snapshot, name: str, tick: TileCallback) -> Phenotypes | None:
        """A set's phenotypes, or None while its examples have fewer than two classes."""
        taught = [one for one in project.in_set(name) if one.objects.examples]
        if len({label for one in taught for label in one.objects.examples.values()}) < 2:
            return None
        dinov2 = project.definitions.of(name).dinov2
        plain = [Measurement.of(one, project) for one in taught]
        space = FeatureSpace(
            domain_of([frame_of(one, {}) for one in plain]),
            Weights(DINOV2, taught[0].settings.model).pinned() if dinov2 else None,
        )
        old, new, features, classes = self._known.get(name, {}), dict[Hashable, Array](), [], []
        for annotation, own in zip(taught, plain, strict=True):
            labels, image = annotation.objects.labels, (own.image.revision, own.geometry, own.stack)
            for number, class_id in annotation.objects.examples.items():
                near = replace(labels, chunks=tuple(x for x in labels.chunks if number in x[1].ids))
                key = image, own.grid.level, near.chunks, number, space
                new[key] = (
                    old[key] if key in old else _features(own, _alone(near, number), space, tick)
                )
                features.append(new[key])
                classes += [class_id] * len(new[key])
        self._known[name] = new
        return Phenotypes(space, PhenotypeModel.fit(np.concatenate(features), np.array(classes)))


def describe_objects(own: Measurement, space: FeatureSpace, tick: TileCallback) -> list[Described]:
    """The features of all objects, tile by tile. Their surroundings may lie beyond a region."""
    table, labels, found = own.sizes(tick), SetLabels.on_grid(own.labels(), own.image, own.grid), []
    apart = [name for name in PLACES if name in table]
    for place, rows in table.groupby(apart) if apart else [((), table)] * bool(len(table)):
        frame = frame_of(own, dict(zip(apart, place, strict=True)))
        image = sized(classifier_image_of(frame, space.domain), space.domain)
        spacing = tuple(np.divide(spacing_of(image), (space.domain.spacing or (1.0,))[-1]).tolist())
        boxes, ids, features = boxes_of(rows), rows["id"].to_numpy(), None
        for numbers, window in owned_tiles(boxes, image.pixels.shape[1:], reach(boxes, spacing)):
            tick()
            check_size("An object to classify", int(np.prod(window.shape, dtype=float)))
            pixels = pixels_in(image, window)
            near = labels.read(in_frame(window, place, len(labels.shape)), labels.shape)
            part = describe(
                near.reshape(window.shape),
                pixels,
                ids[numbers],
                spacing,
                dinov2=space.dinov2,
                tick=tick,
            )
            features = (
                np.empty((len(ids), part.shape[1]), part.dtype) if features is None else features
            )
            features[numbers] = part
        assert features is not None
        found.append(Described(ids, features))
    return found


def boxes_of(rows: pd.DataFrame) -> Array:
    """The boxes of a table's rows, as (object, start or stop, z y x)."""
    ends = [
        [rows.get(f"bbox_{end}_{axis}", np.full(len(rows), flat)) for axis in "zyx"]
        for flat, end in enumerate(("start", "stop"))
    ]
    return np.array(ends, np.int64).transpose(2, 0, 1)


def in_frame(window: Window, place: tuple[int, ...], ndim: int) -> Window:
    """A (z, y, x) window of a frame or a plane, along the `ndim` axes of a result."""
    free = len(place) - ndim
    return Window.of([*place, *window.starts[free:]], [*np.add(place, 1), *window.stops[free:]])


def frame_of(own: Measurement, place: dict[str, int]) -> Frame:
    """A whole plane or volume of a measurement's level. By default it is the first."""
    whole = replace(own.grid, window=tuple((0, n) for n in own.image.shapes[own.grid.level]))
    ndim = 3 if own.stack == "volume" and own.length("Z") > 1 else 2
    apart = [c for c, axis in PLACES.items() if own.length(axis) > 1 and (axis, ndim) != ("Z", 3)]
    frame = Frame.of(own.image.source(whole), ndim, tuple(place.get(name, 0) for name in apart))
    return replace(frame, name=f"'{own.name}'", rgb=own.image.rgb)


def _alone(labels: LabelStore, number: int) -> LabelStore:
    """One object, seen through the smallest window of whole chunks that holds it."""
    alone = labels.relabelled({number}, lambda chunk: chunk * (chunk == number))
    starts, stops = np.array([(one.starts, one.stops) for one in alone.blocks()]).transpose(1, 0, 2)
    return alone.seen_through(Window.of(starts.min(axis=0), stops.max(axis=0)))


def _features(
    own: Measurement,
    alone: LabelStore,
    space: FeatureSpace,
    tick: TileCallback,
) -> Array:
    """A row for each frame of one object, which may lie outside the annotation's window."""
    near = replace(
        own,
        grid=own.grid.holding(alone.window),
        labels=alone.read,
        class_names=dict,
        rows=dict,
        regions=False,
    )
    return np.concatenate([one.features for one in describe_objects(near, space, tick)])
