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
from napari_egsis.engine.classifier.fitting import background, measuring
from napari_egsis.engine.classifier.fitting.classes import class_filters
from napari_egsis.engine.classifier.fitting.examples import Example, empty_rows
from napari_egsis.engine.classifier.fitting.samples import Samples, TrainingSet, sample_examples
from napari_egsis.engine.classifier.model import MAX_CHANNELS, MAX_CLASSES, Domain, Model
from napari_egsis.engine.classifier.prediction import scores_of
from napari_egsis.engine.classifier.regression import LinearWeights, balanced, regress, score_scale
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeded.solver import softmax
from napari_egsis.engine.seeds import BACKGROUND, require_two_classes
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

_ABSOLUTE_RIDGE = 3
"""Plain brightness is penalised this much more, so it is used only where contrast fails."""
_EXTRA_RIDGE, _SLIP_DISCOUNT = 20, 5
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
    object_bias: float = 0.3
    """The log-odds added to objects, which make up for the cut's shrinking them."""
    scale_penalty: float = 0.05
    """The penalty on scaling the scores up again, after the other penalties have flattened them."""
    empty_weight: float = 0.05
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
    sampled_ids = [example.ids.astype(np.uint64) for example in examples]
    ids = np.unique(np.concatenate([np.zeros(0, np.uint64), *sampled_ids]))
    _check(ids, domain, settings)
    chosen = chosen_channels(settings.channels, domain.channels, domain.channel_names)
    if len(ids) == 2 and chosen:  # One class of objects needs no other channel.
        domain, chosen = replace(domain, used=chosen), ()
    painted = [ids.searchsorted(own) for own in sampled_ids]
    training = sample_examples(examples, painted, domain, chosen, progress)
    if ids[0] != BACKGROUND or len(ids) > 3:  # Many ids may be one for each dab.
        background.require_background(training)
    if negatives := background.dim_negatives(training):  # They become class 1.
        shifted = [own + (own > 0) + dim for own, dim in zip(painted, negatives, strict=True)]
        training = sample_examples(examples, shifted, domain, chosen, progress)
    elif not chosen and background.is_photograph(training):
        training = sample_examples(examples, painted, domain, None, progress)
    channels, cropped = training.channels, training.cropped
    rows, groups = training.rows, training.groups
    weights = balanced(np.concatenate([samples.weights for samples in training]), groups)
    trust = len({example.image for example in examples})  # More images need less penalty.
    ridge = np.where(np.arange(rows.shape[1]) % COUNT < ABSOLUTE, _ABSOLUTE_RIDGE, 1) * k.ridge

    unpainted = [samples.crop.unpainted_rows for samples in cropped if samples.crop]
    # A feature that hardly varies on the strokes, and much elsewhere, gets no large weight.
    own = np.average((rows - np.average(rows, 0, weights)) ** 2, 0, weights)
    ridge = ridge * np.maximum(np.concatenate(unpainted).var(axis=0) / (own + 1e-6), 1)

    augmented, indices = training.augmented
    finding = np.flatnonzero(np.repeat([stats.finds for stats in channels], COUNT))
    empty = empty_rows(training[0].image.pyramid, len(finding) // COUNT)

    def fitted(ridge: Array, scatter: Array | None) -> LinearWeights:
        spread, classes = training.spread(weights), groups[indices]
        linear = regress(
            np.concatenate([augmented[:, finding], empty]),
            np.pad(classes, (0, len(empty))),
            np.pad(spread, (0, len(empty)), constant_values=k.empty_weight / len(empty)),
            ridge[finding] / trust,
            None if scatter is None else scatter[np.ix_(finding, finding)],
        ).among(finding, rows.shape[1])
        if scatter is not None:
            scale = score_scale(linear.scores(augmented), classes, spread, k.scale_penalty)
            linear.weights[...] *= scale
        linear.weights[linear.classes > 0, -1] += k.object_bias
        return linear

    scarcity = min(k.few_cells / sum(example.strokes[1] for example in examples), 1) ** 2
    first = fitted((2 + _EXTRA_RIDGE * scarcity) * ridge, None)
    agreement = _agreement(softmax(first.scores(rows))[groups, np.arange(len(rows))], examples)
    weights = balanced(weights * agreement ** (_SLIP_DISCOUNT * scarcity), groups)
    scores = [samples.scores(first) for samples in cropped]
    depths = list(map(measuring.stroke_depths, cropped, scores))
    thickness = measuring.thickness(cropped, depths)
    if groups.max() > 1:
        depths = list(map(partial(measuring.stroke_depths, pooled=True), cropped, scores))
    morphology, smallest = measuring.morphology(training, depths, scores)
    thickness = min(thickness, smallest)  # The cut must spare the smallest objects.
    smoothing = _smoothing(cropped, thickness, k)
    if any(stats.finds and stats.span[1] > 2 * stats.least for stats in channels):
        smoothing = replace(smoothing, cost=smoothing.cost / 2)  # A dim class has weaker odds.
    progress("Learning from the strokes", 0.9)
    decided = (one.decided(own, smoothing) for one, own in zip(cropped, scores, strict=True))
    scatter = np.mean(list(map(_scatter, unpainted, decided)), axis=0)
    filters = fitted(ridge, k.scatter * scatter / trust)
    model = Model(domain, tuple(ids.tolist()), channels, filters, smoothing, morphology)
    if negatives or (len(ids) > 2 and any(stats.levels for stats in channels)):
        second = class_filters(training, weights, ridge / trust, k.scale_penalty)
        filters = replace(filters, classes=np.minimum(filters.classes, 1))
        model = replace(model, filters=filters, class_filters=second)
    model = model.with_split_settings(settings)
    if settings.features == "dinov2":
        network = Weights(DINOV2, settings.model)
        network.download(progress)
        tokens = Tokens.for_objects(network.pinned(), smoothing.thickness)
        classes, penalty = np.concatenate(painted), k.token_ridge / trust
        linear = _weigh_tokens(tokens, model, training, classes, weights, penalty, progress)
        model = replace(model, dinov2=(tokens, linear))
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
    require_two_classes(ids)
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


def _smoothing(cropped: list[Samples], thickness: float, k: Tuning) -> Smoothing:
    colors = [samples.crop.colors for samples in cropped if samples.crop]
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
    training: TrainingSet,
    classes: Array,
    weights: Array,
    ridge: float,
    progress: Progress,
) -> LinearWeights:
    """Fit the regression on DINOv2's tokens. Strokes cover few patches, so a first result helps."""

    def tick() -> None:
        progress("Computing DINOv2 features", 0.9)

    parts = [tokens.at(x.image, x.norms, x.example.places(x.image), tick) for x in training]
    rows = np.concatenate(parts)
    ridges, weights = np.full(rows.shape[1], ridge), balanced(weights, classes)
    first = regress(rows, classes, weights, ridges)
    more, guesses = [], []
    for samples in training:
        if samples.crop:
            image, window, places = samples.image, samples.crop.window, samples.crop.unpainted
            scores = tokens.scores(image, samples.norms, window, first.scores, tick)
            scores = (scores + scores_of(model, samples.crop.features, image.pyramid, window)) / 2
            guesses.append(samples.decided(scores, model.smoothing))
            places = places + np.array(window.starts)[:, None]
            more.append(tokens.at(image, samples.norms, places, tick))
    guessed = np.concatenate(guesses).astype(np.intp)
    return regress(
        np.concatenate([rows, *more]),
        np.append(classes, guessed),
        np.append(weights, balanced(np.ones(len(guessed)), guessed)),
        ridges / 2,
    )
