"""Score several methods on one image, beside the image-blind baseline."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_egsis.api import segment, segment_box
from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.seeds import BACKGROUND, whole_numbers
from napari_egsis.evaluation.methods import AGREEMENT, BASELINE, DEFAULT, METHOD_COLUMN, METHODS
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io.cases import GroundTruth
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.scoring.metrics import Score, metric_values
from napari_egsis.scoring.pairing import Paired
from napari_egsis.scoring.rules import Mixed, Rules, Void

if TYPE_CHECKING:
    import pandas as pd


def side_by_side(
    card: Scorecard, paired: Sequence[Paired], results: Mapping[str, Array]
) -> dict[str, Score]:
    """The scores of the named `results`, of the baseline and of the references' agreement.

    `paired` says how the truth is read, so that all of them are scored in the same way.
    """
    if card.baseline is not None:
        results = {**results, BASELINE: card.baseline}
    scores = {name: card.score_like(paired, labels) for name, labels in results.items()}
    return scores | ({AGREEMENT: card.ceiling(paired)} if len(paired) > 1 else {})


def compare_methods(
    image: Any,
    seeds: Any,
    truth: Any,
    *,
    mixed: Mixed = "ignore",
    truth_background: int | None = None,
    void: Void = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> "pd.DataFrame":
    """Score the default method, the thesis preset and the image-blind baseline on one image.

    This gives the table of the Metrics dock. The methods see the image and the seeds, but never
    the truth.

    Parameters
    ----------
    image : array_like
        A plane or a volume, with at most one axis of channels.
    seeds : array_like of int
        0 where unlabelled, 1 on the background, and 2 and up on the objects. If only the
        background is marked, the rest is taken as a box around the object. The thesis preset
        cannot work from a box, and then has no row.
    truth : array_like of int
        The ground truth, of the seeds' shape: a mask, or an image of class ids.
    mixed : {"ignore", "foreground"}
        Whether 128 in a truth of 0, 128 and 255 is left out or counts as foreground.
    truth_background : int, optional
        The truth's background label. Unless it is 0, 0 is left out.
    void : int or "none", optional
        A label of the truth that is left out, such as 255; "none" says that there is none.
    channel_axis : int, optional
        Where the channels are, if not last.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis, which gives the unit of distances.

    Returns
    -------
    table : pandas.DataFrame
        A row for each method, whose name is the index, and a column for each metric of `Score`.

    Raises
    ------
    InputError
        If the image cannot be segmented from the seeds, or the truth cannot be paired with them.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> truth = np.pad(np.ones((20, 20), np.uint8), 20)
    >>> seeds = np.pad(np.pad(np.full((4, 4), 2), 24), 4, constant_values=1)
    >>> table = egsis.compare_methods(100 * truth, seeds, truth)
    >>> table.index.tolist()
    ['Default method', 'Thesis preset', 'Image-blind baseline']
    >>> float(table.loc["Default method", "iou"])
    1.0
    """
    import pandas as pd  # Slow to load.

    marks = whole_numbers(np.asarray(seeds), "The seeds", "Leave unlabelled pixels 0.")

    options: Any = {"channel_axis": channel_axis, "spacing": spacing}
    if marks.max(initial=0) == BACKGROUND:
        results = {DEFAULT: segment_box(image, marks != BACKGROUND, seeds=marks, **options)}
    else:
        results = {n: segment(image, marks, settings=own, **options) for n, own in METHODS.items()}
    axes = map(Axis, "ZYX"[-marks.ndim :], checked_spacing(spacing, marks.ndim))
    space = Source((marks,), Geometry(tuple(axes)))
    card = Scorecard(
        [GroundTruth(truth, None)], Rules(mixed, truth_background, void), marks, space, 0
    )
    scores = side_by_side(card, card.pair(results[DEFAULT]), results)
    return pd.DataFrame(map(metric_values, scores.values()), pd.Index(scores, name=METHOD_COLUMN))
