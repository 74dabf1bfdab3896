"""How to segment each case of a data set."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.api import Segmenter, segment, segment_box
from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.engine.classifier.classifier import examples_of
from napari_egsis.engine.classifier.fitting.examples import Example
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.image.channels import chosen_channels, with_channels
from napari_egsis.engine.instances.finding import Fit
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.arrays import follow
from napari_egsis.engine.tracking.following import Marked, Place
from napari_egsis.errors import InputError
from napari_egsis.io.cases import NO_OVERRIDES, Inputs
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.settings import Settings

OBJECT_SETTINGS = ("parting", "min_size")


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    overrides: Overrides = NO_OVERRIDES
    objects: bool = False
    """Whether a result has an id for each object, and not for each class."""

    @property
    def role(self) -> str:
        """The role that a result has in its record."""
        return "objects" if self.objects else "result"

    def apply(self, inputs: Inputs) -> Array:
        if self.objects:
            return self.find_objects(inputs)[0]
        if inputs.frames:
            return self._follow(inputs)
        if inputs.box is None:
            return segment(inputs.image, inputs.seeds, **self._options(inputs))
        return segment_box(inputs.image, inputs.box, seeds=inputs.seeds, **self._options(inputs))

    def timed(self, inputs: Inputs) -> tuple[Array, float]:
        start = time.perf_counter()
        return self.apply(inputs), time.perf_counter() - start

    def for_new_seeds(self, inputs: Inputs) -> Callable[[Array], Array]:
        """A function from any seeds to labels. A single frame is prepared only once."""
        if inputs.frames:
            return lambda seeds: self.apply(replace(inputs, seeds=seeds, box=None))
        return Segmenter(inputs.image, **self._options(inputs)).segment

    def _follow(self, inputs: Inputs) -> Array:
        """Follow the outlines through time. A frame has a box only if its seeds have background."""
        seeds, box, marks = inputs.seeds, inputs.box, {}
        places = list(np.ndindex(seeds.shape[: inputs.frames]))
        for place in [place for place in places if seeds[place].any()] or places[:1]:
            boxed = box is not None and (seeds[place] == BACKGROUND).any()
            marks[place] = Marked(seeds[place], box[place] if box is not None and boxed else None)
        settings = self._settings(inputs)
        steps = follow(inputs.image, marks, settings, inputs.channel_axis, inputs.spacing)
        labels = {step.place: step.labels for step in steps}
        return np.reshape([labels[place] for place in places], seeds.shape)

    def find_objects(self, inputs: Inputs) -> tuple[Array, dict[int, int]]:
        """The objects that one classifier finds in all frames, and the mothers of their tracks."""
        if inputs.box is not None:
            raise InputError(
                "The seeds mark a box, which gives one outline. To find objects, paint 2 in a few "
                "of them and 1 on the background."
            )
        seeds, options = inputs.seeds, self._options(inputs)
        places, settings = list(np.ndindex(seeds.shape[: inputs.frames])), options.pop("settings")

        def examples(own: list[Place]) -> tuple[list[Example], Domain]:
            return examples_of([_frame(inputs, p) for p in own], [seeds[p] for p in own], **options)

        painted = [place for place in places if seeds[place].any()] or places[:1]
        training, domain = examples(painted)
        fit, timed = Fit.to_dabs(training, domain, settings), inputs.source.length("T") > 1

        def found(place: Place) -> tuple[Place, Detections]:
            own = training[painted.index(place)] if place in painted else None
            own = own or examples([painted[0], place])[0][1]
            objects = fit.detect_all(own.image, own.seeds).reshaped(seeds[place].shape)
            return place[1:] if timed else place, objects.sorted_by_class()

        if not inputs.frames:
            return found(())[1].labels, {}

        def brightness(index: int) -> Array:
            frame, axis = np.asarray(_frame(inputs, places[index])), options["channel_axis"]
            return (
                frame if axis is None else with_channels(frame, axis, settings.channels).mean(axis)
            )

        linked = list(
            link_frames(
                map(found, places),
                inputs.spacing,
                brightness,
                mending=timed and fit.model.allows_mending,
            )
        )
        mothers = linked[0].predecessors
        assert mothers is not None
        labels = np.reshape([frame.labels for frame in linked], seeds.shape)
        return labels, {n: mother for n, mother in enumerate(mothers.tolist()) if mother}

    def _options(self, inputs: Inputs) -> dict[str, Any]:
        axis = inputs.channel_axis and inputs.channel_axis - inputs.frames
        return {"settings": self._settings(inputs), "channel_axis": axis, "spacing": inputs.spacing}

    def _settings(self, inputs: Inputs) -> Settings:
        """The settings with the chosen channels by number, since an array has no channel names."""
        source = inputs.source
        chosen = chosen_channels(self.settings.channels, source.length("C"), source.channel_names)
        return replace(self.settings, channels=",".join(str(channel + 1) for channel in chosen))


def _frame(inputs: Inputs, place: Place) -> Array:
    return inputs.image[(slice(None),) * (inputs.channel_axis == 0) + place]
