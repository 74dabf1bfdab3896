"""Link the objects of a time series, once all its tiles have their final ids."""

from collections import Counter
from typing import Any

import numpy as np

from napari_egsis.batch.predicting.classes import Runs, class_names, runs_of
from napari_egsis.batch.predicting.task import Opened
from napari_egsis.engine.tracking.linking import Linker


def link(image: Opened, labels: Any, runs: Runs, out: Any) -> tuple[Runs, dict[str, int]]:
    """Write the lasting ids to `out`, a frame at a time. It may be `labels`.

    Return their classes, and how many objects each class has over all frames.
    """
    names, ndim = class_names(image.task.model), len(image.space.shape) - len(image.places[0])
    kinds = np.zeros(1 + max((last for own in runs.values() for _, last in own), default=0), int)
    for name, own in runs.items():
        for first, last in own:
            kinds[first : last + 1] = names.index(name, 1)
    linker, counts = Linker(image.space.geometry.spacing[-ndim:]), Counter[str]()
    for place in image.places:
        frame = np.asarray(labels[place])
        ids = np.union1d(frame[frame > 0], np.zeros(1, frame.dtype))
        objects = ids.searchsorted(frame).astype(np.uint32)
        linked = linker.link(objects, kinds[ids], image.dabs(place), line=place[1:])
        counts.update(names[linker.classes[n]] for n in np.unique(linked[linked > 0]))
        out[place] = linked
    lasting = runs_of({n: names[kind] for n, kind in enumerate(linker.classes) if n})
    return {name: lasting.get(name, []) for name in runs}, {name: counts[name] for name in runs}
