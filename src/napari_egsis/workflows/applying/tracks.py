"""Link the objects of a time-lapse, once all its tiles have their final ids."""

from typing import Any, NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.io.frames import Place
from napari_egsis.workflows.applying.classes import Runs, runs_of
from napari_egsis.workflows.applying.opened import OpenedImage


class Linked(NamedTuple):
    runs: Runs
    predecessors: dict[int, int]
    counts: dict[str, int]
    """How many objects each class has over all frames."""
    areas: Array
    """The number of pixels of each class."""


def link(image: OpenedImage, labels: Any, runs: Runs, out: Any) -> Linked:
    """Write the tracks' ids to `out`, a frame at a time. `out` may be `labels` itself."""
    task, places = image.task, image.places
    names, ndim = list(task.classes.values()), len(image.space.shape) - len(places[0])
    kinds = np.zeros(1 + max((last for own in runs.values() for _, last in own), default=0), int)
    for name, own in runs.items():
        for first, last in own:
            kinds[first : last + 1] = names.index(name, 1)

    def detections(place: Place) -> tuple[Place, Detections]:
        own = Detections.of(np.asarray(labels[place]), keep_ids=True)
        return place[1:], image.detections(place, own.labels, kinds[own.ids])

    linked = link_frames(
        map(detections, places),
        image.space.geometry.spacing[-ndim:],
        lambda index: image.brightness(places[index]),
        task.corrections.pins(places) if task.corrections else (),
        mending=isinstance(task.model, Model) and task.model.allows_mending and not task.inputs,
    )
    counts, areas = np.zeros((2, len(names)), np.int64)
    for place, found in zip(places, linked, strict=True):
        sizes = np.bincount(found.labels.ravel(), minlength=len(found.classes))
        np.add.at(counts, found.classes, sizes > 0)
        np.add.at(areas, found.classes, sizes)
        out[place] = found.labels
    assert found.predecessors is not None
    lasting = runs_of({n: names[kind] for n, kind in enumerate(found.classes.tolist()) if n})
    return Linked(
        {name: lasting.get(name, []) for name in runs},
        {n: mother for n, mother in enumerate(found.predecessors.tolist()) if mother},
        {name: int(counts[names.index(name, 1)]) for name in runs},
        areas,
    )
