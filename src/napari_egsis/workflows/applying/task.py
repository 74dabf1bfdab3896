"""One image's prediction. It holds only paths and small values, so that it can go to a worker."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.engine.classifier.model import Model
from napari_egsis.errors import InputError
from napari_egsis.io.cases import open_case_image
from napari_egsis.io.checksums import content_checksum, file_checksum, metadata_checksum
from napari_egsis.io.classifier_file import content_of
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.parts import image_files
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.formats.endings import is_zarr
from napari_egsis.io.frames import (
    with_inferred_channels,
    with_slice_distance,
)
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.table import object_table
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import Origin, ProjectImage
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.workflows.applying.classes import class_names
from napari_egsis.workflows.applying.corrections import Corrections
from napari_egsis.workflows.applying.inputs import InputFile
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.exports.contents import without_background
from napari_egsis.workflows.exports.measurement import Measurement, categories_of
from napari_egsis.workflows.exports.predecessors import (
    predecessors_entry,
)
from napari_egsis.workflows.set_labels import SetLabels
from napari_egsis.workflows.steps.tiled import TileModel


@dataclass(frozen=True)
class Task(Output):
    """A shared model's work on one image's file."""

    image: Input
    model: Model | TileModel
    overrides: Overrides
    seeds: Path | None = None
    corrections: Corrections | None = None
    """The proofreading to apply. Without it, a proofread result of the same inputs is current."""
    channels: str = ""
    """The image's channels that the classifier is for. Empty for all."""
    project_classes: Mapping[int, str] = field(default_factory=dict)
    """The names of all the project's classes, of which the classifier may know only some."""
    inputs: Mapping[str, SetLabels | InputFile] = field(default_factory=dict)
    """The sets that the objects are made from, or else the one that they are sought inside."""
    inherited: Mapping[int, int] | None = None
    """The mother of each track of the parent set, if the objects have its ids."""

    @property
    def keeps_ids(self) -> bool:
        return isinstance(self.model, TileModel) and self.model.keeps_ids

    @property
    def paths(self) -> list[Path]:
        return self.image.files()

    @property
    def classes(self) -> dict[int, str]:
        return class_names(self.model)

    @property
    def place(self) -> Place:
        return self.image.place

    @property
    def proofread(self) -> str:
        return self.corrections.checksum if self.corrections else ""

    @property
    def numbering(self) -> str:
        return self.corrections.numbering if self.corrections else ""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint32) if self.objects else np.min_scalar_type(self.model.ids[-1])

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
            examples=self.corrections.examples if self.corrections else frozenset(),
        )
        return self.with_result(measurement, changed=changed)

    def record(self, image: Source) -> dict[str, Any]:
        """All that the result depends on."""
        model = self.model
        classifier = json.dumps(
            content_of(model) if isinstance(model, Model) else model.checksum
        ).encode()
        files = self.files(image) + ([self.seeds] if self.seeds else [])
        overrides = json.loads(json.dumps(asdict(self.overrides)))
        lineage: dict[str, Any] = {"predecessors": []} | predecessors_entry(self.inherited or {})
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
            **({"inputs": [one.checksum for one in self.inputs.values()]} if self.inputs else {}),
            **({"linked": True} if self.objects and image.length("T") > 1 else {}),
            **(lineage if image.length("T") > 1 and self.inherited is not None else {}),
            **(seen if self.corrections else {}),
        }
