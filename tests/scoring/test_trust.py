"""The floor, the ceiling and the effort."""

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.scoring.baseline import blind_fill


def test_nearest_seed_follows_the_spacing():
    seeds = [[0, 0, 5], [9, 0, 0]]
    assert egsis.nearest_seed(seeds)[0, 0] == 9
    assert egsis.nearest_seed(seeds, spacing=(3, 1))[0, 0] == 5


def test_the_floor_of_a_box_is_the_box():
    assert blind_fill(np.array([[1, 0, 0, 1]]), None).tolist() == [[1, 2, 2, 1]]


def test_agreement_on_paper():
    references = [np.arange(8)[None] < n for n in (2, 4, 6)]
    method, ceiling = egsis.agreement(references[1], references)
    assert method.iou == pytest.approx((2 / 4 + 1 + 4 / 6) / 3)
    assert ceiling.iou == pytest.approx((2 / 4 + 2 / 6 + 4 / 6) / 3)
    with pytest.raises(egsis.InputError, match="at least two"):
        egsis.agreement(references[0], references[:1])


def test_clicks_go_to_the_middle_of_the_largest_error():
    truth, seen = np.zeros((60, 100), bool), []
    truth[10:41, 10:41] = truth[20:41, 60:81] = truth[50:55, 50:55] = True
    squares = [np.s_[10:41, 10:41], np.s_[20:41, 60:81], np.s_[50:55, 50:55]]

    def fill_clicked_squares(seeds):
        seen.append(seeds)
        result = np.ones_like(seeds)
        for square in squares:
            result[square] = seeds[square].max() or 1
        return result

    assert egsis.count_clicks(fill_clicked_squares, truth, goals=(0.6, 0.9, 1)) == {
        0.6: 2,
        0.9: 3,
        1: 4,
    }
    added = np.argwhere(seen[1] != seen[0])
    assert (len(added), added.mean(axis=0).tolist()) == (81, [30, 70])


def test_twenty_clicks_are_the_limit(scene):
    calls = []

    def useless(seeds):
        calls.append(1)
        return np.ones_like(seeds)

    assert egsis.count_clicks(useless, scene.truth) == dict.fromkeys((0.85, 0.9, 0.95))
    assert len(calls) == 19


def test_two_clicks_find_a_disc(scene):
    assert egsis.count_clicks(egsis.Segmenter(scene.image).segment, scene.truth)[0.95] == 2
