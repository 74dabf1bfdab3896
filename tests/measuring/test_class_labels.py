"""Class labels are refused where objects are expected, and objects without any 0 are not."""

import dask.array
import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import disc

SHAPE = (60, 80)
FIRST, SECOND = disc(SHAPE, (30, 20), 9), disc(SHAPE, (30, 60), 9)
AT_EDGES = disc(SHAPE, (0, 20), 9) | disc(SHAPE, (30, 79), 9)
ERASED = (1 + FIRST) * ~disc(SHAPE, (3, 3), 3)
CALLS = {
    "measure": lambda labels: egsis.measure(labels)["id"].nunique(),
    "lazy": lambda labels: egsis.measure(dask.array.from_array(labels, 40))["id"].nunique(),
    "link": lambda labels: egsis.link_objects(np.array([labels] * 2)).max(),
    "prediction": lambda labels: egsis.score_objects(labels, 0 * labels).false,
    "truth": lambda labels: egsis.score_objects(0 * labels, labels).missed,
}


def cells(count, seed):
    centres = np.random.default_rng(seed).uniform(0, SHAPE, (count, 2))
    offsets = np.moveaxis(np.indices(SHAPE), 0, -1)[..., None, :] - centres
    return 1 + np.linalg.norm(offsets, axis=-1).argmin(axis=-1)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_classes_are_refused(call):
    both = FIRST | SECOND
    for labels in (1 + FIRST, 1 + FIRST + 2 * SECOND, 1 + AT_EDGES, 2 - both, 5 + 4 * both, ERASED):
        with pytest.raises(egsis.InputError, match="are classes"):
            call(labels)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_confluent_cells_and_a_crop_inside_one_object_are_objects(call):
    for count in (1, 2, 3, 5, 30):
        assert call(cells(count, count)) == count
    assert call(FIRST + 2 * SECOND) == 2


def test_frames_are_judged_each_on_its_own():
    renumbered = np.array([(cells(5, 0) + time) % 5 + 1 for time in range(6)])
    assert egsis.link_objects(renumbered).max() == 5
    with pytest.raises(egsis.InputError, match="are classes"):
        egsis.link_objects(np.array([1 + FIRST * (time == 4) for time in range(6)]))
