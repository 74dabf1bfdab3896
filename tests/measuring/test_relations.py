"""Which parent each child gets."""

import dask.array
import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.measuring import relations


@pytest.mark.parametrize(
    ("under", "parent"),
    [("1111", 1), ("0000", 0), ("0001", 0), ("0011", 1), ("1222", 2), ("01122", 1), ("00030", 3)],
)
def test_a_child_belongs_to_the_parent_that_it_overlaps_most(under, parent):
    parents = np.array([[*map(int, under), 1, 1, 2, 2]])
    children = np.array([[7] * len(under) + [0] * 4])
    assert egsis.relate_objects(children, parents) == {7: parent}


@pytest.mark.parametrize("shape", [(40, 50), (9, 20, 20)])
def test_lazy_tiles_and_huge_ids_give_the_plain_answer(shape, monkeypatch):
    random = np.random.default_rng(0)
    children, parents = random.integers(0, 60, shape), random.integers(1, 5, shape)
    wanted = {n: np.bincount(parents[children == n]).argmax() + 2**40 for n in range(1, 60)}
    monkeypatch.setattr(relations, "_PLANE_TILE", (16, 16))
    monkeypatch.setattr(relations, "_VOLUME_TILE", (4, 16, 16))
    assert egsis.relate_objects(dask.array.from_array(children), parents + 2**40) == wanted


def test_no_children_and_bad_input():
    empty = np.zeros((4, 4), int)
    assert egsis.relate_objects(empty, empty + 1) == {}
    with pytest.raises(egsis.InputError, match="shape"):
        egsis.relate_objects(empty, empty[:3])
    with pytest.raises(egsis.InputError):
        egsis.relate_objects(empty, empty + 0.5)
