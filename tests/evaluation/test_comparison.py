import random
import shutil

import numpy as np
import pytest

from napari_egsis import InputError
from napari_egsis.evaluation.comparison import Comparison
from tests.support import write_labels, write_two_results


def test_choices_are_saved_at_once_and_traced_to_their_folder(scene, tmp_path):
    random.seed(0)
    paths, sides = write_two_results(tmp_path, "abcdefghijk"), []
    for n in range(11):
        comparison = Comparison(*paths)
        assert comparison.remaining == 11 - n
        trial = comparison.draw()
        assert [np.unique(mask).tolist() for mask in trial.masks] == [[0, 1], [0, 1]]
        sides.append("left" if (trial.masks[0] == scene.truth - 1).all() else "right")
        wrong = "left" if sides[-1] == "right" else "right"
        comparison.choose(trial, "tie" if n == 10 else wrong if n < 2 else sides[-1])
    assert set(sides) == {"left", "right"}
    summary = Comparison(*paths).summary()
    assert "rated 11, and called 1 of them a tie" in summary
    assert "(good) won 8 of 10: 80% (95% interval 49% to 94%)" in summary
    assert "IoU agreed with you in 8 of 10" in summary
    assert "HD95 agreed with you in 8 of 10" in summary


def test_ratings_of_other_folders_are_not_continued(tmp_path):
    dataset, good, poor, ratings = write_two_results(tmp_path, "a")
    comparison = Comparison(dataset, good, poor, ratings)
    comparison.choose(comparison.draw(), "left")
    with pytest.raises(InputError, match="Choose a new file"):
        Comparison(dataset, poor, good, ratings)


def test_folders_of_one_name_are_told_apart_and_may_move_together(tmp_path):
    dataset, good, poor, _ = write_two_results(tmp_path, "ab")
    for folder in (good, poor):
        shutil.copytree(folder, tmp_path / "runs" / folder.name / "out")

    def start(root, first, second):
        folders = (tmp_path / root / name / "out" for name in (first, second))
        return Comparison(dataset, *folders, tmp_path / "ratings.json")

    comparison = start("runs", "good", "poor")
    comparison.choose(comparison.draw(), "left")
    with pytest.raises(InputError, match="Choose a new file"):
        start("runs", "poor", "good")
    (tmp_path / "runs").rename(tmp_path / "moved")
    assert start("moved", "good", "poor").remaining == 1
    shutil.copytree(good, tmp_path / "moved" / "poor" / "out", dirs_exist_ok=True)
    with pytest.raises(InputError, match="rates other results"):
        start("moved", "good", "poor")


def test_a_result_of_objects_is_compared_as_a_mask(scene, tmp_path):
    dataset, good, poor, ratings = write_two_results(tmp_path, "a")
    for folder in (good, poor):
        (folder / "a.png").unlink()
        halves = (scene.truth - 1) * (1 + (np.arange(80) > 32))
        write_labels(folder / "a.tif", halves.astype(np.uint8), role="objects")
    for mask in Comparison(dataset, good, poor, ratings).draw().masks:
        np.testing.assert_array_equal(mask, scene.truth - 1)
