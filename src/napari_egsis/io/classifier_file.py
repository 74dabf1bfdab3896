"""A classifier as a text file."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from napari_egsis.engine.classifier.classifier import Classifier, model_of
from napari_egsis.engine.classifier.cutting import Smoothing
from napari_egsis.engine.classifier.features.filters import COUNT, READOUTS
from napari_egsis.engine.classifier.features.normalisation import ChannelStatistics
from napari_egsis.engine.classifier.features.tokens import Tokens
from napari_egsis.engine.classifier.model import MAX_CHANNELS, MAX_CLASSES, Domain, Model
from napari_egsis.engine.classifier.regression import LinearWeights
from napari_egsis.engine.instances.morphology import Morphology
from napari_egsis.engine.network.unet import NEWEST
from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, check_writable, reading, writing
from napari_egsis.io.network_entry import NetworkEntry, Strict, entry_of
from napari_egsis.io.source.units import LENGTHS

SUFFIX = ".classifier"
_MAX_BYTES = 2**25
_Positive = Annotated[float, Field(gt=0, lt=1e30)]


class _Class(Strict):
    id: int = Field(gt=0, lt=2**64)
    name: str


class _Channel(Strict):
    name: str
    stain: ChannelStatistics | None
    """None for a channel that the classifier does not look at."""


class _Unit(Strict):
    id: int
    """The id of the unit's class."""
    weights: list[Annotated[float, Field(gt=-1e30, lt=1e30)]]


class _Objects(Strict):
    radius: float = Field(ge=1, le=256)
    length: float = Field(ge=0)
    mixtures: tuple[tuple[Annotated[float, Field(ge=-1e3, le=1e3)], ...], ...] = Field(min_length=1)
    parting: float = Field(ge=-1, le=1)
    min_size: int = Field(ge=0)
    larger: tuple[Annotated[float, Field(ge=1, le=256)], ...] = Field((), max_length=8)
    smallest: float = Field(0, ge=0)
    generation: int = Field(1, ge=1, le=NEWEST)
    faintest: float = Field(1, ge=1e-3, le=1)


class _Dinov2(Strict):
    model: str
    patch: Literal[7, 14, 28]
    units: list[_Unit]


class _Document(Strict):
    classes: list[_Class] = Field(min_length=2, max_length=MAX_CLASSES)
    channels: list[_Channel] = Field(min_length=1, max_length=MAX_CHANNELS)
    channel_axis: int | None = Field(ge=-1, le=2)
    ndim: Literal[2, 3]
    spacing: tuple[_Positive, ...] | None
    unit: str | None
    smoothing: Smoothing
    objects: _Objects | None = None
    filters: list[_Unit]
    class_filters: list[_Unit] | None
    dinov2: _Dinov2 | None
    network: NetworkEntry | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        ids = [entry.id for entry in self.classes]
        channels = [channel.stain for channel in self.channels if channel.stain]
        if not any(stats.finds for stats in channels):
            raise ValueError("none of its channels finds objects")
        scored = [(self.filters, ids[:2] if self.class_filters else ids)]
        if self.class_filters:
            scored.append((self.class_filters, ids[self.class_filters[0].id != ids[0] :]))
        features = COUNT * len(channels) + READOUTS * sum(bool(stats.levels) for stats in channels)
        if any(len(units[0].weights) != features + 1 for units, _ in scored if units):
            raise ValueError("its weights do not match its channels")
        for units, own in scored + ([(self.dinov2.units, ids)] if self.dinov2 else []):
            owners = [unit.id for unit in units]
            if (
                sorted(owners) != owners
                or sorted(set(owners)) != own
                or len(units) > 2 * len(ids) + 2
            ):
                raise ValueError("its units do not match its classes")
            if len({len(unit.weights) for unit in units}) > 1:
                raise ValueError("its units differ in length")
        if self.objects and set(map(len, self.objects.mixtures)) != {len(channels)}:
            raise ValueError("its objects' mixtures do not match its channels")
        if self.spacing is not None and len(self.spacing) != self.ndim:
            raise ValueError("its spacing does not match its axes")
        if self.unit not in (None, *LENGTHS):
            raise ValueError(f"its unit is none of {', '.join(LENGTHS)}")
        return self


def read_classifier(path: PathLike) -> Classifier:
    """Load a classifier. Its file holds only numbers and names, and no code.

    Parameters
    ----------
    path : str or path-like
        A JSON file, as `write_classifier`, the command or the Segment dock writes it.

    Returns
    -------
    classifier : Classifier

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, or is of a newer version.

    Examples
    --------
    >>> import napari_egsis as egsis
    >>> try:
    ...     egsis.read_classifier("absent.classifier")
    ... except egsis.InputError as error:
    ...     print(error)
    absent.classifier cannot be read as a classifier: No such file or directory.
    """
    with reading(path, "a classifier"):
        if Path(path).stat().st_size > _MAX_BYTES:
            raise InputError("It is far too large for a classifier. Is it an image?")
        return Classifier(model_from(documents.decode("classifier", Path(path).read_bytes())))


def write_classifier(path: PathLike, classifier: Classifier) -> None:
    """Save a classifier for `read_classifier` or the command `predict`.

    Parameters
    ----------
    path : str or path-like
        The JSON file, which is written whole or not at all. By custom it ends in `.classifier`.
    classifier : Classifier

    Raises
    ------
    InputError
        If the file cannot be written, or is there already and is something else.
    TypeError
        If `classifier` is not a `Classifier`.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> image = np.zeros((64, 64))
    >>> image[16:48, 16:48] = 1  # A bright square.
    >>> seeds = np.zeros(image.shape, np.uint8)
    >>> seeds[30:34, 24:40], seeds[2:6, 8:56] = 2, 1
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "squares.classifier")
    ...     egsis.write_classifier(path, egsis.fit([image], [seeds]))
    ...     egsis.read_classifier(path).classes
    (1, 2)
    """
    write_model(path, model_of(classifier))


def check_replaceable(path: PathLike) -> None:
    """Refuse to overwrite a file, unless it is empty, a classifier, or named like one."""
    if Path(path).is_file() and Path(path).suffix != SUFFIX and Path(path).stat().st_size:
        with reading(path, "a classifier"), Path(path).open("rb") as file:
            if b"napari-egsis classifier" not in file.read(200):
                raise InputError("It exists, and is no classifier. Choose another name.")
    check_writable(path)


def write_model(path: PathLike, model: Model) -> None:
    check_replaceable(path)
    with writing(path) as file:
        file.write(documents.encode("classifier", content_of(model)))


def content_of(model: Model) -> documents.Content:
    domain = model.domain

    def listed(units: LinearWeights, ids: tuple[int, ...] = model.ids) -> list[documents.Content]:
        # The shortest decimals that give each 32-bit number again.
        rows = ([float(str(weight)) for weight in row] for row in units.weights)
        owners = (ids[number] for number in units.classes)
        return [{"id": owner, "weights": row} for owner, row in zip(owners, rows, strict=True)]

    class_names = model.class_names or ("",) * len(model.ids)
    channel_names = domain.channel_names or ("",) * domain.channels
    used, classes, dinov2 = domain.used or range(domain.channels), model.class_filters, None
    channels = dict(zip(used, map(asdict, model.channel_stats), strict=True))
    if model.dinov2:
        tokens, units = model.dinov2
        dinov2 = {"model": tokens.model, "patch": tokens.width, "units": listed(units)}
    content: documents.Content = {
        "classes": [{"id": i, "name": n} for i, n in zip(model.ids, class_names, strict=True)],
        "channels": [{"name": n, "stain": channels.get(k)} for k, n in enumerate(channel_names)],
        "channel_axis": domain.channel_axis,
        "ndim": domain.ndim,
        "spacing": domain.spacing and list(domain.spacing),
        "unit": domain.unit,
        "smoothing": asdict(model.smoothing),
        "objects": asdict(model.morphology),
        "filters": listed(model.filters),
        "class_filters": classes and listed(classes, model.ids[-1 - classes.classes[-1] :]),
        "dinov2": dinov2,
    }
    if model.trained:
        content["network"] = entry_of(model.trained)
    if model.morphology.generation == 1:  # Older projects hold a checksum of the entries they had.
        del content["objects"]["smallest"], content["objects"]["generation"]
    if model.morphology.faintest == 1:
        del content["objects"]["faintest"]
    return content


def model_from(content: documents.Content) -> Model:
    try:
        found = _Document.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{place}: {first['msg']}" if place else first["ctx"]["error"]) from error
    ids = tuple(entry.id for entry in found.classes)

    def units(entries: list[_Unit]) -> LinearWeights:
        weights = np.array([entry.weights for entry in entries], np.float32)
        owners = np.array([ids.index(entry.id) for entry in entries])
        return LinearWeights(owners - owners[0], weights - weights[0])

    names, dinov2 = tuple(channel.name for channel in found.channels), found.dinov2
    channels = {k: one.stain for k, one in enumerate(found.channels) if one.stain}
    used, named = tuple(channels) if len(channels) < len(names) else (), names if all(names) else ()
    return Model(
        Domain(found.ndim, len(names), found.spacing, found.unit, named, found.channel_axis, used),
        ids,
        tuple(channels.values()),
        units(found.filters),
        found.smoothing,
        _morphology(found, list(channels.values())),
        (Tokens(dinov2.model, dinov2.patch), units(dinov2.units)) if dinov2 else None,
        tuple(entry.name for entry in found.classes),
        units(found.class_filters) if found.class_filters else None,
        found.network.network(len(channels), len(ids)) if found.network else None,
    )


def _morphology(found: _Document, channels: list[ChannelStatistics]) -> Morphology:
    """The objects' morphology. A file without one gets twice the thickness, and equal channels."""
    if found.objects:
        return Morphology(**found.objects.model_dump())
    sides = tuple((2 * stats.dark_background - 1) / len(channels) for stats in channels)
    return Morphology(min(2 * found.smoothing.thickness, 256), 0, (sides,), generation=1)
