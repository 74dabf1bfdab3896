"""Learn what cells and their borders look like, from the nuclei and any strokes.

Beside the strokes, the surroundings of the nuclei stand in for the cells, and the places far from
them for the background. Borders are learned from where the resulting cells meet, so they may be
dark lines, bright membranes or steps in brightness.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.regression import reweighted
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.growing.crops import Crop
from napari_egsis.engine.growing.features import Channel, Features, calm_of
from napari_egsis.engine.growing.model import CellModel, classified
from napari_egsis.engine.growing.solving import CELL, territories
from napari_egsis.engine.seeds import BACKGROUND

_RING, _FAR = 1 / 3, 2
"""Cells are assumed within this share of their extent, and background beyond this many radii."""
_BESIDE = 0.8
"""A border is compared with the cytoplasm within this many radii of it."""
_SAMPLES, _PER_STROKE = 3000, 3
"""The samples of a class. Strokes add this many for each block, and at most half as many."""
_RIDGE = 0.03
_STAIN = 0.9
"""In a nuclear stain, a nucleus's block outshines one beside a nucleus at least this often."""
_ROUNDS = 3
"""The borders and the cells' extent are learned this often, each time from the latest cells."""
_EXTENT = 0.7
"""The usual cell's extent is the distance from the nuclei that holds this share of all cells."""
_FLATTEST = 0.01
"""The usual squared slope counts as at least this, in units of the noise."""


def learn(crops: Sequence[Crop], classifier: Model | None, tick: Callable[[], None]) -> CellModel:
    """Fit to crops, of which the first has nuclei."""
    ring = max(_RING, 1.01 * float(crops[0].view.grid.steps.min()))
    # The background lies farther out around sparse nuclei, whose cells may be large. In a
    # confluent layer, only the farthest places can be background.
    away = np.concatenate([crop.away[np.isfinite(crop.away)] for crop in crops])
    median, farthest = np.quantile(away, [0.5, 0.95])
    far = max(min(max(_FAR, median), farthest), 1.01 * ring)
    inside, outside = _between(crops, 0, ring), _between(crops, 0.999 * far, 2 * far)
    channels = _channels(crops[0], inside[0], outside[0])
    features, given = [], []
    for crop in crops:
        tick()
        features.append(list(crop.view.features(channels)))
        given.append(classified(classifier, crop.view, tick))
    outside = _with_dark_places(crops, features, inside, outside)
    cell_rows = [np.concatenate([one.cell for one in own]) for own in features]
    border_rows = [
        np.concatenate([*(one.border for one in own), [told.borders if told else 0 * own[0].slope]])
        for own, told in zip(features, given, strict=True)
    ]
    squares = [np.square([one.slope for one in own]) for own in features]
    near = _sampled(squares, _between(crops, 0, 1)).sum(axis=1)
    model = CellModel(
        channels,
        cell=_cell_weights(crops, cell_rows, inside, outside),
        border=np.zeros(len(border_rows[0]) + 1, np.float32),
        edge=max(float(np.median(near)) if len(near) else 1, _FLATTEST),
        classifier=classifier,
    )
    for _ in range(_ROUNDS):
        tick()
        cells = []
        for crop, own, told in zip(crops, features, given, strict=True):
            evidence = model.evidence(own, crop.away, told)
            area = (evidence.odds > 0) & (crop.away < 3 * far)
            cells.append(territories(crop.nuclei, crop.seeds, area, evidence, crop.view.grid))
        reached = np.concatenate([c.away[own > 0] for c, own in zip(crops, cells, strict=True)])
        extent = max(float(np.quantile(reached, _EXTENT)), 1)
        inside = _between(crops, 0, max(ring, _RING * extent))
        cell = _cell_weights(crops, cell_rows, inside, outside)
        border = _border_weights(crops, border_rows, cells)
        model = replace(model, cell=cell, border=border, extent=extent)
    scores = (_sampled(cell_rows, outside) * cell[:-1]).sum(axis=1) + cell[-1]
    return replace(model, background=float(np.median(scores)) if len(scores) else -np.inf)


def _between(crops: Sequence[Crop], nearest: float, farthest: float) -> list[Array]:
    return [(crop.away > nearest) & (crop.away <= farthest) for crop in crops]


def _with_dark_places(
    crops: Sequence[Crop], features: list[list[Features]], inside: list[Array], outside: list[Array]
) -> list[Array]:
    """If the cells are stained, add the places that are as dark as the background to it.

    The far places alone are also the calmest, so the dark gaps beside an edge would pass for cells.
    """
    rows = [np.array([one.cell[0] for one in own]) for own in features]
    cells, background = _sampled(rows, inside), _sampled(rows, outside)
    if not (len(cells) and len(background)):
        return outside
    limits = np.quantile(background, 0.95, axis=0)
    stained = np.mean(cells > limits, axis=0) > _STAIN
    if not stained.any():
        return outside
    dark = ((own[stained] <= limits[stained, None, None, None]).all(axis=0) for own in rows)
    places = zip(outside, dark, crops, inside, strict=True)
    return [far | (own & (crop.nuclei == 0) & ~near) for far, own, crop, near in places]


def _channels(crop: Crop, ring: Array, far: Array) -> tuple[Channel, ...]:
    """Measure the channels, and leave out the nuclear stain if there are others.

    The stain's blur would tell the surroundings of the nuclei from all the rest of the cells.
    """
    view, channels, brighter = crop.view, [], []
    scene = view.domain.scene(view.image.pixels, view.image.spacing)
    for k, own in enumerate(view.image.statistics(scene, [True] * len(scene.channels))):
        missing = view.grid.pooled(gaps.missing(scene.stored(k, view.window), own.fill))
        channel = Channel(k, has_gaps=bool(missing[far].sum() <= 0.9 * far.sum()))
        values, inner = view.values(channel)
        channels.append(replace(channel, calm=calm_of(values, view.grid)))
        within, around = (_sampled([values[inner][None]], [mask]) for mask in (crop.nuclei, ring))
        brighter.append(float(np.mean(within > around)) if len(around) else 0.0)
    if len(channels) > 1 and max(brighter) > _STAIN:
        del channels[np.argmax(brighter)]
    return tuple(channels)


def _cell_weights(
    crops: Sequence[Crop], rows: list[Array], inside: list[Array], outside: list[Array]
) -> Array:
    classes = []
    for assumed, value in ((outside, BACKGROUND), (inside, CELL)):
        strokes = [(crop.seeds == value) & (crop.nuclei == 0) for crop in crops]
        count = min(_PER_STROKE * sum(map(np.count_nonzero, strokes)), _SAMPLES // 2)
        unpainted = [own & (crop.seeds == 0) for own, crop in zip(assumed, crops, strict=True)]
        classes.append(np.vstack([_sampled(rows, unpainted), _sampled(rows, strokes, count)]))
    return _regressed(classes[0], classes[1])


def _border_weights(crops: Sequence[Crop], rows: list[Array], cells: list[Array]) -> Array:
    """Weights whose score has a mean of 0 and a deviation of 1 in the cytoplasm by the borders."""
    borders, beside = [], []
    for crop, own in zip(crops, cells, strict=True):
        grid = crop.view.grid
        size = np.where(grid.steps < 2 * grid.steps.min(), 3, 1)
        lowest = ndimage.minimum_filter(own, size)
        borders.append((lowest > 0) & (lowest != ndimage.maximum_filter(own, size)))
        near = ndimage.maximum_filter(borders[-1], 2 * grid.blocks(_BESIDE) + 1)
        beside.append(near & ~borders[-1] & (own > 0) & (crop.nuclei == 0))
    others = _sampled(rows, beside)
    weights = _regressed(others, _sampled(rows, borders))
    if weights.any():
        scores = (others * weights[:-1]).sum(axis=1)
        weights[-1] = -scores.mean()
        weights /= scores.std() + 0.01
    return weights


def _sampled(rows: list[Array], masks: list[Array], count: int = _SAMPLES) -> Array:
    """The (sample, feature) values at `count` places in the masks, or none if those are empty."""
    places, random = [np.flatnonzero(mask) for mask in masks], np.random.default_rng(0)
    if not (total := sum(map(len, places))):
        return np.zeros((0, len(rows[0])), np.float32)
    counts = np.diff(np.cumsum([0, *map(len, places)]) * count // total)
    chosen = (random.choice(own, n) for own, n in zip(places, counts, strict=True))
    return np.vstack(
        [own.reshape(len(own), -1)[:, at].T for own, at in zip(rows, chosen, strict=True)]
    )


@one_blas_thread()
def _regressed(against: Array, towards: Array) -> Array:
    """The weights and offset of a balanced logistic regression, or zeros if a class is empty."""
    weights = np.zeros(against.shape[1] + 1, np.float32)
    if len(against) and len(towards):
        rows, counts = np.vstack([against, towards]), [len(against), len(towards)]
        means, scales = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.02)
        standard = np.pad((rows - means) / scales, [(0, 0), (0, 1)], constant_values=1)
        shares = np.repeat(0.5 / np.array(counts, np.float32), counts)
        penalty = np.diag([_RIDGE] * len(means) + [0])
        *slopes, offset = reweighted(standard, np.repeat([0, 1], counts), shares, penalty)[1]
        weights[:-1] = slopes / scales
        weights[-1] = offset - weights[:-1] @ means
    return weights
