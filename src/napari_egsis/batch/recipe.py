"""How to segment each case of a data set."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.api import Segmenter, fit, segment, segment_box, segment_objects
from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.arrays import follow
from napari_egsis.engine.tracking.following import Marked, Place
from napari_egsis.engine.tracking.linking import Linker
from napari_egsis.errors import InputError
from napari_egsis.io.cases import AS_IN_THE_FILE, Inputs
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    overrides: Overrides = AS_IN_THE_FILE
    objects: bool = False
    """Whether a result has an id for each object, and not for each class."""

    @property
    def role(self) -> str:
        """Of a result, in its record."""
        return "objects" if self.objects else "result"

    def apply(self, inputs: Inputs) -> Array:
        if self.objects:
            return self._find_objects(inputs)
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
        """A frame has a box where its seeds have background."""
        seeds, box, marks = inputs.seeds, inputs.box, {}
        places = list(np.ndindex(seeds.shape[: inputs.frames]))
        for place in [place for place in places if seeds[place].any()] or places[:1]:
            boxed = box is not None and (seeds[place] == BACKGROUND).any()
            marks[place] = Marked(seeds[place], box[place] if box is not None and boxed else None)
        settings = self._settings(inputs)
        steps = follow(inputs.image, marks, settings, inputs.channel_axis, inputs.spacing)
        labels = {step.place: step.labels for step in steps}
        return np.reshape([labels[place] for place in places], seeds.shape)

    def _find_objects(self, inputs: Inputs) -> Array:
        """The painted frames teach all. No dab is lent to another frame, since objects move."""
        if inputs.box is not None:
            raise InputError(
                "The seeds mark a box, which gives one outline. To find objects, paint 2 in a few "
                "of them and 1 on the background."
            )
        seeds, options = inputs.seeds, self._options(inputs)
        if not inputs.frames:
            return segment_objects(inputs.image, seeds, **options)
        places = list(np.ndindex(seeds.shape[: inputs.frames]))
        painted = [place for place in places if seeds[place].any()] or places[:1]
        images = [_frame(inputs, place) for place in painted]
        classifier = fit(images, [seeds[place] for place in painted], **options)
        objects, linker = np.empty(seeds.shape, np.uint32), Linker(inputs.spacing)
        timed, background = inputs.source.length("T") > 1, min(classifier.classes)
        for place in places:
            found = classifier.predict_objects(_frame(inputs, place), seeds[place])
            line = place[1:] if timed else place
            objects[place] = linker.link(found, dabs=seeds[place] > background, line=line)
        return objects

    def _options(self, inputs: Inputs) -> dict[str, Any]:
        axis = inputs.channel_axis and inputs.channel_axis - inputs.frames
        return {"settings": self._settings(inputs), "channel_axis": axis, "spacing": inputs.spacing}

    def _settings(self, inputs: Inputs) -> Settings:
        """With the chosen channels by number, since an array has no names."""
        source = inputs.source
        chosen = chosen_channels(self.settings.channels, source.length("C"), source.channel_names)
        return replace(self.settings, channels=",".join(str(channel + 1) for channel in chosen))


def _frame(inputs: Inputs, place: Place) -> Array:
    return inputs.image[(slice(None),) * (inputs.channel_axis == 0) + place]


@contextmanager
def noting_failure(row: dict[str, object]) -> Iterator[None]:
    """One case's failure, of whatever kind, goes into its row and stops no other case."""
    try:
        yield
    except InputError as error:
        row["problem"] = str(error)
    except Exception as error:
        row["problem"] = f"{type(error).__name__}: {error}"


def cases_by_line(rows: Sequence[Mapping[Any, Any]], entry: str) -> dict[str, list[str]]:
    """For each line in that entry of the rows, such as an assumption, the cases that have it."""
    cases = defaultdict(list)
    for row in rows:
        for line in row.get(entry, "").splitlines():
            cases[line].append(row["case"])
    return cases
