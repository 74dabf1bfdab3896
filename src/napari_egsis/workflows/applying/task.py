"""One image's prediction. It holds only paths and small values, so that it can go to a worker."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.instances.finding import min_pixels, segment_tile
from napari_egsis.engine.instances.inputs import surroundings
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading
from napari_egsis.io.cases import assumed_axes, open_case_image
from napari_egsis.io.checksums import content_checksum, file_checksum, metadata_checksum
from napari_egsis.io.classifier_file import content_of
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.parts import image_files
from napari_egsis.io.formats.endings import is_zarr, open_source
from napari_egsis.io.frames import (
    Frame,
    Place,
    classifier_image,
    frame_places,
    with_inferred_channels,
    with_slice_distance,
)
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.io.trimaps import open_seeds
from napari_egsis.measuring.table import object_table
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import Origin, ProjectImage
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.workflows.applying.classes import class_names
from napari_egsis.workflows.applying.corrections import Corrections
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.exports.contents import without_background
from napari_egsis.workflows.exports.measurement import Measurement, categories_of

Piece = tuple[Place, Window]
"""A tile of a frame."""
Tally = dict[str, Array]
"""A tile's data beside its labels: `warning`, and either `areas` and `doubt` or `Pieces`."""
_LARGEST_FRAME = 2**26
"""Frames with more pixels are not linked, since linking holds a whole frame's labels."""


@dataclass(frozen=True)
class Task(Output):
    """A classifier's work on one image's file."""

    image: Input
    model: Model
    overrides: Overrides
    seeds: Path | None = None
    corrections: Corrections | None = None
    """The proofreading to apply. Without it, a proofread result of the same inputs is current."""
    channels: str = ""
    """The image's channels that the classifier is for. Empty for all."""
    project_classes: Mapping[int, str] = field(default_factory=dict)
    """The names of all the project's classes, of which the classifier may know only some."""

    @property
    def paths(self) -> list[Path]:
        return self.image.files()

    @property
    def classes(self) -> dict[int, str]:
        return class_names(self.model)

    @property
    def proofread(self) -> str:
        return self.corrections.checksum if self.corrections else ""

    @property
    def numbering(self) -> str:
        return self.corrections.numbering if self.corrections else ""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint32) if self.objects else self.model.dtype

    @property
    def origin(self) -> dict[str, Any]:
        place = os.fsencode(f"{self.image.path.resolve()} {self.image.series}")
        return {"origin": hashlib.sha256(place).hexdigest()[:16], "corrected": bool(self.seeds)}

    def open(self) -> Source:
        """Open the image, with the user's axes, or else the file's, or else the classifier's."""
        overrides = replace(self.overrides, series=self.image.series)
        inform = partial(with_inferred_channels, domain=self.model.domain)
        image = open_case_image(self.image.path, None, overrides, self.image.parts, inform)
        return with_slice_distance(self.image.pixel_size.applied(image), self.model.domain)

    def files(self, image: Source) -> list[Path]:
        return image_files(image.path or self.image.path, self.image.parts)

    def content(self, image: Source) -> tuple[str, bool]:
        files = self.files(image)
        series = "0" if is_zarr(files[0]) else self.image.series or "0"
        checksums = sorted(set(map(content_checksum, files)))
        return " ".join([*checksums, series]), self.image.path.is_symlink()

    def measure(self, result: Source, image: Source, unit: str | None) -> pd.DataFrame:
        """Measure a result. Refuse one that was made from another image of the same name."""
        moved = result.record.get("origin") not in (None, self.origin["origin"])
        known = result.record.get("sha256", ())
        if moved and file_checksum(image.path or self.image.path) not in known:
            raise InputError(
                "It was made from another image of the same name. Move it away, or choose another "
                "folder for the results."
            )
        labels, domain = result.without_channels().arranged().levels[0], self.model.domain
        table = object_table(
            labels,
            image,
            name=self.name,
            class_names={} if self.objects else without_background(self.classes),
            regions=not self.objects,
            ndim=domain.ndim,
            unit=unit or domain.unit,
        )
        self.image.place.add_to(table)
        return table

    def exported(self, *, changed: bool) -> Measurement:
        file, regions = self.image, not self.objects
        image = ProjectImage.of(self.open(), self.name, Origin(file.path, file.series, file.parts))
        grid = image.whole(0, image.notes.get("channel_axis"))
        measurement = Measurement(
            self.name,
            LazyImage.of(Annotation.blank([image], grid)),
            grid,
            "volume" if self.model.domain.ndim == 3 else "planes",
            None,
            list,
            partial(without_background, self.classes),
            categories=categories_of({**self.project_classes, **self.classes}, regions=regions),
            regions=regions,
        )
        return self.with_result(measurement, changed=changed)

    def record(self, image: Source) -> dict[str, Any]:
        """All that the result depends on."""
        classifier = json.dumps(content_of(self.model)).encode()
        files = self.files(image) + ([self.seeds] if self.seeds else [])
        overrides = json.loads(json.dumps(asdict(self.overrides)))
        seen = {"proofread": self.proofread, "numbering": self.numbering}
        return {
            "role": "objects" if self.objects else "result",
            "release": version("napari-egsis"),
            "classifier": hashlib.sha256(classifier).hexdigest(),
            **overrides,
            "series": self.image.series,
            "sha256": list(map(file_checksum, files)),
            "metadata": metadata_checksum(image),
            "channels": self.channels,
            **({"linked": True} if self.objects and image.length("T") > 1 else {}),
            **(seen if self.corrections else {}),
        }


class OpenedImage:
    """A task's image, ready for any of its tiles."""

    def __init__(self, task: Task) -> None:
        self.task, self.image = task, task.open()
        self.space = self.image.without_channels().arranged()
        self.places = frame_places(self.image, task.model.domain.ndim)
        self._last: tuple[Place, Prediction] | None = None
        with reading(task.image.path, "an image"):
            if self.image.levels[0].dtype.kind not in "buif":
                raise ValueError(f"it holds {self.image.levels[0].dtype}, and not real numbers")
            image, said = classifier_image(self._frame(self.places[0]), task.model.domain)
        self.assumptions = [*assumed_axes(self.image.squeezed()), *said]
        self._scene = task.model.domain.scene(image.pixels, image.spacing)
        self.linked = task.objects and self.space.length("T") > 1
        """Whether the objects keep their ids from frame to frame."""
        if self.linked and math.prod(self._scene.native_shape) > _LARGEST_FRAME:
            self.linked = False
            self.assumptions.append(
                f"Its frames have over {_LARGEST_FRAME:,} pixels, so no two share an id. To follow "
                "objects through time, crop it."
            )

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunks of the result's array, chosen so that no two tiles share one."""
        plane = np.minimum(self._scene.tile, self._scene.native_shape)[1:].tolist()
        return (1,) * (len(self.space.shape) - 2) + tuple(plane)

    def pieces(self) -> Iterator[Piece]:
        whole = Window.whole(self._scene.native_shape)
        return ((place, tile) for place in self.places for tile in whole.tiles(self._scene.tile))

    def index(self, piece: Piece) -> tuple[Any, ...]:
        """The index of a piece in the result's array."""
        place, window = piece
        return (*place, *window.slices[len(place) - len(self.space.shape) :])

    def label(self, piece: Piece) -> tuple[Array, Tally]:
        """Label a tile with class ids, or with object labels from 1. Also return its tally."""
        (place, window), model = piece, self.task.model
        if self._last is None or self._last[0] != place:
            image, _ = classifier_image(self._frame(place), model.domain)
            scene = model.domain.scene(image.pixels, image.spacing)
            self._last = place, Prediction.of(model, scene)
        prediction = self._last[1]
        if self.task.objects:
            painted = self._painted(place, surroundings(prediction, window))
            labels, pieces = segment_tile(prediction, window, painted)
            tally = vars(pieces) | {"least": np.array(min_pixels(prediction))}
        else:
            painted = self._painted(place, prediction.surroundings(window, corrected=True))
            tile = prediction.tile(window, painted)
            areas = [np.count_nonzero(tile.classes == number) for number in range(len(model.ids))]
            labels = model.id_array[tile.classes]
            tally = {"areas": np.array(areas), "doubt": tile.doubt()}
        tally["warning"] = np.array(prediction.warning)
        return labels[0] if model.domain.ndim == 2 else labels, tally

    def dabs(self, place: Place) -> Array | None:
        """Where the seeds mark objects in a whole frame."""
        painted = self._painted(place, Window.whole(self._scene.native_shape))
        return painted[1].reshape(self.space.shape[len(place) :]) > 1 if painted else None

    def _painted(self, place: Place, near: Window) -> Painted | None:
        if self._seeds is None:
            return None
        with reading(self.task.seeds or "", "seeds"):
            seeds = np.asarray(self._seeds[self.index((place, near))]).reshape(near.shape)
            seeds = whole_numbers(seeds, "The seeds", "Paint the classifier's ids.")
            return (near, self.task.model.marks(seeds)) if seeds.any() else None

    @cached_property
    def _seeds(self) -> Any:
        if not (path := self.task.seeds):
            return None
        if self.image.in_memory or (stored := open_source(path, None, "seeds")).in_memory:
            strokes = open_seeds(path, "auto", None)
            return align_labels(
                strokes, self.image, path.name, self.task.image.path.name, strokes=True
            )
        lazy = stored.arranged()
        check_same_shape(path.name, lazy.shape, self.task.image.path.name, self.space.shape)
        return lazy.levels[0]

    def _frame(self, place: Place) -> Frame:
        frame = Frame.of(self.image, len(self.space.shape) - len(place), place)
        if not (chosen := chosen_channels(self.task.channels, len(frame.pixels), frame.names)):
            return frame
        names = tuple(frame.names[number] for number in chosen) if frame.names else ()
        return replace(frame, pixels=frame.pixels[list(chosen)], channel_names=names, rgb=False)
