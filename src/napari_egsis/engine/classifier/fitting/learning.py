"""Fit a classifier in two rounds: to the strokes, then also to the first result around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.cutting import Smoothing
from napari_egsis.engine.classifier.features.filters import ABSOLUTE, COUNT
from napari_egsis.engine.classifier.features.tokens import Tokens
from napari_egsis.engine.classifier.fitting import measuring
from napari_egsis.engine.classifier.fitting.background import (
    dim_twins,
    is_scene,
    require_background,
)
from napari_egsis.engine.classifier.fitting.classes import class_filters
from napari_egsis.engine.classifier.fitting.examples import Example, empty_rows
from napari_egsis.engine.classifier.fitting.lessons import AnyWell, Lesson, lessons_of
from napari_egsis.engine.classifier.model import MAX_CHANNELS, MAX_CLASSES, Domain, Model
from napari_egsis.engine.classifier.prediction import scores_of
from napari_egsis.engine.classifier.regression import Units, balanced, boldness, regress
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeded.solver import softmax
from napari_egsis.engine.seeds import BACKGROUND, require_rivals
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

_ABSOLUTE_RIDGE = 3
"""Plain brightness is penalised this much more, so it is used only where contrast fails."""
_CAUTION, _SLIPS = 20, 5
"""With few strokes: the first fit's extra penalty, and how hard it discounts slips of the brush."""


@dataclass(frozen=True)
class Tuning:
    """The fit's constants. `python -m benchmarks plates_fit` cross-validates them."""

    ridge: float = 0.01
    scatter: float = 0.2
    """The penalty on scores that vary among unpainted pixels of one class."""
    cost: float = 12.0
    """The cost of an outline, per pixel of the objects' thickness."""
    halving: float = 0.02
    """The share of the mean squared step between pixels that halves the cost of an outline."""
    head_start: float = 0.3
    """The log-odds added to objects, which make up for the cut's shrinking them."""
    modesty: float = 0.05
    """The penalty on scaling the scores up again, after the other penalties have flattened them."""
    emptiness: float = 0.05
    """The weight of a generated empty image as background, relative to the strokes."""
    few_cells: float = 100
    """Strokes that cross at most this many cells are few, so slips of the brush are discounted."""
    token_ridge: float = 0.5


def learn(
    examples: Sequence[Example],
    domain: Domain,
    settings: Settings,
    progress: Progress = silent,
    k: Tuning = Tuning(),
) -> Model:
    examples = [example for example in examples if len(example.ids)]
    ids = np.unique(
        np.concatenate([np.zeros(0, np.uint64), *(e.ids.astype(np.uint64) for e in examples)])
    )
    _check(ids, domain, settings)
    chosen = chosen_channels(settings.channels, domain.channels, domain.channel_names)
    if len(ids) == 2 and chosen:  # With one class of objects, no other channel has a say.
        domain, chosen = replace(domain, used=chosen), ()
    painted = [ids.searchsorted(example.ids.astype(np.uint64)) for example in examples]
    lessons = lessons_of(examples, painted, domain, chosen, progress)
    if ids[0] != BACKGROUND or len(ids) > 3:  # The latter may be an id for each dab.
        require_background(lessons)
    if twins := dim_twins(lessons):  # They become the first class of objects.
        shifted = [own + (own > 0) + twin for own, twin in zip(painted, twins, strict=True)]
        lessons = lessons_of(examples, shifted, domain, chosen, progress)
    elif not chosen and is_scene(lessons):
        lessons = lessons_of(examples, painted, domain, None, progress)
    stains, studied = lessons[0].stains, [lesson for lesson in lessons if lesson.study]
    rows, groups = np.concatenate([x.rows for x in lessons]), np.hstack([x.groups for x in lessons])
    weights = balanced(np.concatenate([lesson.weights for lesson in lessons]), groups)
    trust = len({example.specimen for example in examples})  # More images need less caution.
    ridge = np.where(np.arange(rows.shape[1]) % COUNT < ABSOLUTE, _ABSOLUTE_RIDGE, 1) * k.ridge

    unpainted = [lesson.study.unpainted_rows for lesson in studied if lesson.study]
    # A feature that hardly varies on the strokes, and much elsewhere, gets no large weight.
    own = np.average((rows - np.average(rows, 0, weights)) ** 2, 0, weights)
    ridge = ridge * np.maximum(np.concatenate(unpainted).var(axis=0) / (own + 1e-6), 1)

    wells = AnyWell.of(lessons)
    finding = np.flatnonzero(np.repeat([stain.finds for stain in stains], COUNT))
    empty = empty_rows(lessons[0].scene.pyramid, len(finding) // COUNT)

    def fitted(ridge: Array, scatter: Array | None) -> Units:
        spread = wells.spread(weights)
        units = regress(
            np.concatenate([wells.rows[:, finding], empty]),
            np.pad(groups[wells.samples], (0, len(empty))),
            np.pad(spread, (0, len(empty)), constant_values=k.emptiness / len(empty)),
            ridge[finding] / trust,
            None if scatter is None else scatter[np.ix_(finding, finding)],
        ).among(finding, rows.shape[1])
        if scatter is not None:
            units.weights[...] *= boldness(
                units.scores(wells.rows), groups[wells.samples], spread, k.modesty
            )
        units.weights[units.classes > 0, -1] += k.head_start
        return units

    scarcity = min(k.few_cells / sum(example.strokes[1] for example in examples), 1) ** 2
    first = fitted((2 + _CAUTION * scarcity) * ridge, None)
    agreement = _agreement(softmax(first.scores(rows))[groups, np.arange(len(rows))], examples)
    weights = balanced(weights * agreement ** (_SLIPS * scarcity), groups)
    scores = [lesson.scores(first) for lesson in studied]
    depths = list(map(measuring.stroke_depths, studied, scores))
    thickness = measuring.thickness(studied, depths)
    if groups.max() > 1:
        depths = list(map(partial(measuring.stroke_depths, pooled=True), studied, scores))
    morphology = measuring.morphology(lessons, studied, depths)
    if morphology.larger:  # The cut must spare the smallest objects.
        thickness = min(thickness, morphology.radius)
    smoothing = _smoothing(studied, thickness, k)
    if any(stain.finds and stain.span[1] > 2 * stain.least for stain in stains):
        smoothing = replace(smoothing, cost=smoothing.cost / 2)  # A dim class has weaker odds.
    progress("Learning from the strokes", 0.9)
    scatter = np.mean(
        [
            _scatter(own, lesson.decided(score, smoothing))
            for lesson, score, own in zip(studied, scores, unpainted, strict=True)
        ],
        axis=0,
    )
    filters = fitted(ridge, k.scatter * scatter / trust)
    model = Model(domain, tuple(ids.tolist()), stains, filters, smoothing, morphology)
    if twins or (len(ids) > 2 and any(stain.levels for stain in stains)):
        model = replace(
            model,
            filters=replace(filters, classes=np.minimum(filters.classes, 1)),
            class_filters=class_filters(wells, lessons, weights, ridge / trust, k.modesty),
        )
    model = model.with_parting(settings)
    if settings.features == "dinov2":
        network = Weights(DINOV2, settings.model)
        network.download(progress)
        tokens = Tokens.for_objects(network.pinned(), smoothing.thickness)
        classes, penalty = np.concatenate(painted), k.token_ridge / trust
        units = _weigh_tokens(tokens, model, lessons, classes, weights, penalty, progress)
        model = replace(model, network=(tokens, units))
    return model if settings.refine else replace(model, smoothing=replace(smoothing, cost=0.0))


def _check(ids: Array, domain: Domain, settings: Settings) -> None:
    if settings.method == "thesis":
        raise InputError(
            "The thesis's method labels one image and learns nothing. Use the default method for "
            "a classifier."
        )
    if len(ids) == 1:
        raise InputError(
            f"The seeds have only one class ({ids[0]}). Paint a second, so that both the "
            "background and the objects have a stroke."
        )
    require_rivals(ids)
    if len(ids) > MAX_CLASSES:
        raise InputError(
            f"The seeds have {len(ids):,} classes, and a classifier's limit is {MAX_CLASSES}. "
            "Give all objects of one kind the same id."
        )
    if domain.channels > MAX_CHANNELS:
        raise InputError(
            f"The images have {domain.channels:,} channels, and a classifier's limit is "
            f"{MAX_CHANNELS}. Check which axis holds the channels."
        )


def _agreement(shares: Array, examples: Sequence[Example]) -> Array:
    """Each sample's probability of its own class, relative to its stroke's median and at most 1.

    A stroke that grazes an object is wrong in a part, and a correction is "wrong" as a whole.
    """
    strokes = [example.strokes[0] for example in examples]
    parts = np.split(shares, np.cumsum([len(own) for own in strokes])[:-1])
    usual = [
        np.take(ndimage.median(part, own, np.arange(own.max() + 1)), own)
        for part, own in zip(parts, strokes, strict=True)
    ]
    return np.minimum((shares + 1e-6) / (np.concatenate(usual) + 1e-6), 1)


def _smoothing(studied: list[Lesson], thickness: float, k: Tuning) -> Smoothing:
    colors = [lesson.study.colors for lesson in studied if lesson.study]
    steps = [np.square(np.diff(own, axis=-1)).sum(axis=0).sum() / own[0].size for own in colors]
    return Smoothing(thickness, k.cost * thickness, k.halving * float(np.mean(steps)) + 1e-6)


@one_blas_thread()
def _scatter(rows: Array, classes: Array) -> Array:
    """The covariance of the features within the classes of a first result.

    A few strokes miss most of what varies in the background and in the objects, and this shows it.
    """
    rows = rows.copy()
    for c in np.unique(classes):
        rows[classes == c] -= rows[classes == c].mean(axis=0)
    return rows.T @ rows / len(rows)


def _weigh_tokens(
    tokens: Tokens,
    model: Model,
    lessons: list[Lesson],
    classes: Array,
    weights: Array,
    ridge: float,
    progress: Progress,
) -> Units:
    """Fit the regression on DINOv2's tokens. Strokes cover few patches, so a first result helps."""

    def tick() -> None:
        progress("Computing DINOv2 features", 0.9)

    rows = np.concatenate(
        [tokens.at(x.scene, x.exposures, x.example.places(x.scene), tick) for x in lessons]
    )
    ridges, weights = np.full(rows.shape[1], ridge), balanced(weights, classes)
    first = regress(rows, classes, weights, ridges)
    more, guesses = [], []
    for lesson in lessons:
        if lesson.study:
            scene, window, places = lesson.scene, lesson.study.window, lesson.study.unpainted
            scores = tokens.scores(scene, lesson.exposures, window, first.scores, tick)
            scores = (scores + scores_of(model, lesson.study.features, scene.pyramid, window)) / 2
            guesses.append(lesson.decided(scores, model.smoothing))
            places = places + np.array(window.starts)[:, None]
            more.append(tokens.at(scene, lesson.exposures, places, tick))
    guessed = np.concatenate(guesses).astype(np.intp)
    return regress(
        np.concatenate([rows, *more]),
        np.append(classes, guessed),
        np.append(weights, balanced(np.ones(len(guessed)), guessed)),
        ridges / 2,
    )
