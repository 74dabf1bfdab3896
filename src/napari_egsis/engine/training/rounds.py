"""Train a network in rounds, each of which gives a better model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.network.trained import Checkpoint
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.training.held_out import HeldOut
from napari_egsis.engine.training.labels import LabelledImage
from napari_egsis.engine.training.start import first_model
from napari_egsis.engine.training.teacher import Teacher
from napari_egsis.engine.training.tiles import tiles_of, within_budget
from napari_egsis.errors import InputError
from napari_egsis.extras import how_to_install
from napari_egsis.settings import Settings

STEPS, FURTHER_STEPS = 2400, 450
"""The most steps of a first training, and those of one that goes on from an earlier model."""
_LEAST_SHARE, _MANY = 0.4, 150
"""Few examples are soon learned by heart. The share of the steps rises to 1 at so many objects."""
_SPARSE = 0.6
"""Single objects, in place of whole images, get this share of those steps."""
_ROUNDS, _FURTHER_ROUNDS = (0.08, 0.24, 0.48, 0.75, 1), (0.65, 1)
"""The share of the steps after which each round ends. The last also sees the held-out examples."""
_RATE, _FURTHER_RATE, _WARM_UP = 0.008, 0.004, 20


@dataclass(frozen=True)
class Plan:
    """How to train: from which model, for how long, and with which seed."""

    start: Model | None = None
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value, least in (("steps", self.steps, 1), ("seed", self.seed, 0)):
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def without_pytorch() -> str:
    return "Training needs PyTorch, which is in the 'deep' extra. " + how_to_install("deep")


def require_pytorch() -> None:
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as error:
        raise InputError(without_pytorch()) from error


def rounds(
    images: Sequence[LabelledImage],
    domain: Domain,
    settings: Settings,
    plan: Plan,
    progress: Progress = silent,
) -> Iterator[Model]:
    """Yield the model after each round. Each of them can be used, and trained further."""
    progress("Preparing the examples", 0.0)
    images = within_budget(images)
    model = first_model(
        images, domain, settings, plan.start, lambda *_: progress("Preparing the examples", 0.0)
    )
    require_pytorch()
    from napari_egsis.engine.training.crops import Crops
    from napari_egsis.engine.training.descent import Descent

    network = model.trained
    assert network
    tiles, before = tiles_of(images, model), network.checkpoint
    radii = tiles[0].image.prediction(model).in_pixels(network.radius)
    held_out = HeldOut(before.split, radii) if before else HeldOut.fairest(tiles, radii)
    teacher, descent = Teacher(tiles, held_out), Descent(network, plan.seed)
    done = before.steps if before else 0
    rates, ends = _schedule(tiles, done, plan.steps)
    steps, taken = len(rates), 0

    def tick(count: int = 0) -> None:
        nonlocal taken
        taken += count
        progress("Training", taken / steps)

    if before:
        teacher.look(model, tick)
    for end in ends:
        crops = Crops(teacher.planes(model, tick), model)
        layers = descent.run(crops, rates[taken:end], partial(tick, 1), holding_out=end < steps)
        model = replace(model, trained=(network := replace(network, layers=layers)))
        if end < steps:
            checkpoint = Checkpoint(layers, held_out.split, done + end)
            network = replace(network, validation=teacher.look(model, tick), checkpoint=checkpoint)
        yield (model := replace(model, trained=network))


def _schedule(
    tiles: Sequence[LabelledImage], done: int, steps: int | None
) -> tuple[list[float], list[int]]:
    """The learning rate of each step, and the steps that end a round, after `done` earlier ones."""
    count = sum(tile.count for tile in tiles) or _MANY
    complete = any(tile.objects is None or tile.is_complete for tile in tiles)
    full = round(
        STEPS
        * float(np.interp(count, (0, _MANY), (_LEAST_SHARE, 1)))
        * (1 if complete else _SPARSE)
    )
    further = 2 * done > _LEAST_SHARE * _SPARSE * STEPS
    steps = steps or (FURTHER_STEPS if further else full - done)
    rates = np.minimum(np.arange(1, steps + 1) / _WARM_UP, np.linspace(1, 0.02, steps))
    ends = {round(share * steps) for share in (_FURTHER_ROUNDS if further else _ROUNDS)}
    return (rates * (_FURTHER_RATE if further else _RATE)).tolist(), sorted(ends - {0})
