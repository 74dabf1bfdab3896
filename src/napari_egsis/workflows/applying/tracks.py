"""Link the objects of a time-lapse, once all its tiles have their final ids."""

from collections import Counter
from typing import Any

import numpy as np

from napari_egsis.core.objects import Detections
from napari_egsis.engine.tracking.linking import link_frames
from napari_egsis.io.frames import Place
from napari_egsis.workflows.applying.classes import Runs, runs_of
from napari_egsis.workflows.applying.opened import OpenedImage


def link(image: OpenedImage, labels: Any, runs: Runs, out: Any) -> tuple[Runs, dict[str, int]]:
    """Write the tracks' ids to `out`, a frame at a time. `out` may be `labels` itself.

    Return their classes, and how many objects each class has over all frames.
    """
    names, ndim = list(image.task.classes.values()), len(image.space.shape) - len(image.places[0])
    kinds = np.zeros(1 + max((last for own in runs.values() for _, last in own), default=0), int)
    for name, own in runs.items():
        for first, last in own:
            kinds[first : last + 1] = names.index(name, 1)

    def detections(place: Place) -> tuple[Place, Detections]:
        frame = np.asarray(labels[place])
        ids = np.union1d(frame[frame > 0], np.zeros(1, frame.dtype))
        return place[1:], Detections(ids.searchsorted(frame), kinds[ids], image.dabs(place))

    counts, spacing = Counter[str](), image.space.geometry.spacing[-ndim:]
    linked = link_frames(map(detections, image.places), spacing)
    for place, found in zip(image.places, linked, strict=True):
        counts.update(names[found.classes[n]] for n in np.unique(found.labels[found.labels > 0]))
        out[place] = found.labels
    lasting = runs_of({n: names[kind] for n, kind in enumerate(found.classes.tolist()) if n})
    return {name: lasting.get(name, []) for name in runs}, {name: counts[name] for name in runs}
