"""Marks on other slices of an object that is followed."""

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.io.cases import load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from tests.engine.propagation.test_propagation import THICK, X, Z, dabbed, disks, iou, photographed

OWN, NEIGHBOR = disks(28, 20, 11), disks(28, 41, 11) & (Z > 1)


def started():
    seeds = np.zeros(Z.shape, np.uint8)
    seeds[3, 2:5, 2:-2], seeds[3, 27:30, 14:27] = 1, 2
    return seeds


def segmented(scene, seeds):
    return egsis.segment(photographed(scene), seeds, spacing=THICK)


@pytest.mark.parametrize("indices", [[3], [6], [5, 7]])
def test_background_on_a_touching_neighbor_removes_it_from_all_slices(indices):
    seeds = started()
    seeds[indices, 20:37, 41:44] = 1
    assert iou(segmented(OWN | NEIGHBOR, seeds) == 2, OWN) > 0.97


def test_a_later_correction_does_not_bring_the_neighbor_back():
    seeds, bump = started(), disks(41, 20, 5) & (Z == 7)
    seeds[5, 20:37, 41:44], seeds[7, 42:44, 19:22] = 1, 2
    assert iou(segmented(OWN | NEIGHBOR | bump, seeds) == 2, OWN | bump) > 0.97


def test_background_off_the_middle_takes_its_side_and_lets_the_object_go_on():
    found = segmented(OWN, dabbed(started(), 5, (28, 26), 1)) == 2
    assert not found[5, 25:32, 24:].any()
    assert found[5, 24:33, 11:18].all()
    assert iou(found[Z != 5], OWN[Z != 5]) > 0.9


@pytest.mark.parametrize("column", [42, 60])
def test_a_smaller_object_of_the_same_class_keeps_its_size(column):
    small = disks(40, column, 5) & (Z > 4)
    found = segmented(OWN | small, dabbed(started(), 7, (40, column), 2)) == 2
    assert iou(found & (X > 32), small) > 0.9


@pytest.mark.parametrize("index", [5, 6])
def test_a_new_class_inside_an_object_leaves_it_the_rest(index):
    inner = disks(28, 20, 5) & (abs(Z - 6) < 2)
    labels = segmented(1.0 * OWN + inner, dabbed(started(), index, (28, 20), 3))
    assert min(iou(labels == 3, inner), iou(labels == 2, OWN & ~inner)) > 0.95


def test_a_new_class_on_a_touching_neighbor_takes_it_on_all_slices():
    labels = segmented(OWN | NEIGHBOR, dabbed(started(), 6, (28, 41), 3))
    assert min(iou(labels == 2, OWN), iou(labels == 3, NEIGHBOR)) > 0.9


def test_background_on_a_false_lobe_spares_the_slices_beyond(data):
    case = find_cases(data / "organelles", "seeds")[0]
    inputs = load_inputs(case)
    seeds, true = np.array(inputs.seeds), load_truths(case, inputs.source)[0].labels == 2
    seeds[4, 95:98, 97:122] = seeds[4, 95:116, 102:105] = 1
    assert not true[seeds == 1].any()
    assert iou(egsis.segment(inputs.image, seeds, spacing=(10, 1, 1)) == 2, true) > 0.8
