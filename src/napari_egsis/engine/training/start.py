"""The model that training starts from: its regression, its scale and its first weights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_egsis.core.words import counted
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.instances.morphology import Morphology
from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import SHARED_PLANES, plane_count
from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.training.labels import LabelledImage, object_classes
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

_FEWEST_OBJECTS, _FEWEST_PIXELS = 3, 20
_CONFLUENT = 0.01
"""Images with less background than this share of their objects' area are confluent."""
_LARGE, _OFTEN = 2.5, 0.05
"""Objects of over this many usual radii get a scale of their own, if this share of all is so."""
_STROKE = 0.7
"""A stroke along an object has this share of its length."""
_WIDEST = 256
_SHOWN, _FINEST, _COARSEST = 0.6, 5, 14
"""The radius for pixel classes is this share of their thickness, within these bounds."""
_SAME_SCALE = 1.5
"""Training goes on from an earlier network if the examples' size has changed by less than this."""


def first_model(
    images: Sequence[LabelledImage],
    domain: Domain,
    settings: Settings,
    earlier: Model | None,
    progress: Progress,
) -> Model:
    """Fit the regression, which also learns the channels' statistics, and add a network to it."""
    objects = any(one.objects is not None for one in images)
    (_check_objects if objects else _check_classes)(images)
    known = sum(np.count_nonzero(one.background) for one in images)
    confluent = known < _CONFLUENT * sum(np.count_nonzero(one.numbered[0]) for one in images)
    classes = object_classes(images)
    examples = [one.example(classes, borders=bool(confluent)) for one in images]
    model = learn(examples, domain, replace(settings, features="color", refine=False), progress)
    if objects:
        morphology = _morphology(images, model.morphology)
        radius, outputs = morphology.radius, 2
    else:
        morphology = replace(model.morphology, larger=())
        thickness = _thickness(images) or model.smoothing.thickness
        radius = float(np.clip(_SHOWN * thickness, _FINEST, _COARSEST))
        outputs = 2 if model.by_brightness or model.has_dim_negatives else len(model.ids)
    layers = _first_layers(len(model.channel_stats), None if objects else outputs)
    model = replace(model, morphology=morphology, trained=TrainedNetwork(layers, radius, objects))
    return _continued(model, earlier) or model


def _check_objects(images: Sequence[LabelledImage]) -> None:
    if (count := sum(one.count for one in images)) < _FEWEST_OBJECTS:
        raise InputError(
            f"Training has {counted(count, 'whole object')} to learn from, and needs at least "
            f"{_FEWEST_OBJECTS}. Accept or outline more: about 30 give a good result. "
            "In a mask, give each object an id of its own, as scipy.ndimage.label does."
        )
    if not any(one.background.any() or one.numbered[0].all() for one in images):
        raise InputError(
            "Training has no background to learn from, since what is unlabelled may be objects. "
            "Paint a few strokes of background (class 1), or mark an area as completely labelled."
        )


def _check_classes(images: Sequence[LabelledImage]) -> None:
    counts: dict[int, int] = defaultdict(int)
    for one in images:
        for label, count in zip(
            *np.unique(one.seeds[one.seeds > 0], return_counts=True), strict=True
        ):
            counts[int(label)] += int(count)
    for label, count in counts.items():
        if count < _FEWEST_PIXELS:
            raise InputError(
                f"The class {label} has {counted(count, 'labelled pixel')}, and training needs at "
                f"least {_FEWEST_PIXELS}. Paint a few strokes of it."
            )


def _morphology(images: Sequence[LabelledImage], fitted: Morphology) -> Morphology:
    """The sizes of the examples, which are whole and so say more than strokes."""
    radii, lengths, sizes = np.concatenate([one.shapes for one in images]).T
    radius = float(np.clip(np.median(radii), 1, _WIDEST))
    large = radii[radii > _LARGE * radius].clip(None, _WIDEST)
    return replace(
        fitted,
        radius=radius,
        length=_STROKE * float(np.median(lengths / radii)),
        larger=(float(np.median(large)),) if len(large) > _OFTEN * len(radii) else (),
        smallest=float(np.quantile(sizes, 0.1)),
    )


def _thickness(images: Sequence[LabelledImage]) -> float | None:
    """The half-width of the thinnest class, if any is labelled up to its border."""
    found = defaultdict(list)
    for one in images:
        for label, width in one.thicknesses().items():
            found[label].append(width)
    return min((float(np.median(own)) for own in found.values()), default=None)


def _first_layers(channels: int, classes: int | None) -> unet.Layers:
    """The shipped weights, with zeros for each channel's planes, and for a head of `classes`."""
    layers, added = dict(unet.shipped()), plane_count(channels) - SHARED_PLANES
    first, head = layers["fine.0"], layers["head.0"]
    rows = np.pad(first[:-1].reshape(9, 4 * SHARED_PLANES, -1), [(0, 0), (0, 4 * added), (0, 0)])
    layers["fine.0"] = np.vstack([*rows, first[-1]])
    if classes:
        layers["head.0"] = np.zeros((len(head), 4 * classes), np.float32)
    return layers


def _continued(model: Model, earlier: Model | None) -> Model | None:
    """The model with an earlier one's checkpoint, if that saw the images in the same way."""
    if not (earlier and (old := earlier.trained) and old.checkpoint and (new := model.trained)):
        return None
    alike = _view(model) == _view(earlier) and old.finds_objects == new.finds_objects
    alike &= new.finds_objects or (model.ids, new.output_count) == (earlier.ids, old.output_count)
    if not alike or abs(np.log(old.radius / new.radius)) > np.log(_SAME_SCALE):
        return None
    kept = earlier.morphology
    own = replace(model.morphology, mixtures=kept.mixtures, length=kept.length)
    if new.finds_objects:
        own = replace(own, radius=old.radius)
    trained = replace(old, layers=old.checkpoint.layers, validation=None)
    return replace(model, morphology=own, trained=trained)


def _view(model: Model) -> object:
    channels = [(stats.finds, bool(stats.levels)) for stats in model.channel_stats]
    return model.domain.ndim, model.domain.spacing, model.domain.used, channels
