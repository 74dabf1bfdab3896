"""What training makes of the labels. None of this needs PyTorch."""

import re
import sys

import numpy as np
import pytest
from scipy.ndimage import binary_dilation
from scipy.stats import binomtest

import napari_egsis as egsis
from napari_egsis.engine.network.trained import Validation
from napari_egsis.engine.training import tiles
from napari_egsis.engine.training.arrays import labelled_arrays
from napari_egsis.engine.training.held_out import HeldOut
from napari_egsis.engine.training.targets import object_targets
from napari_egsis.extras import install_command
from tests.relief import relief

SCENE = relief()
IMAGE, TRUTH, EXAMPLES, SEEDS = SCENE
RADII = np.array([0, 8.0, 8.0])


def labelled(objects, seeds=None):
    return labelled_arrays([IMAGE], [objects], [seeds], None, None)[0][0]


def test_an_unlabelled_cell_teaches_nothing_beyond_its_rim():
    unlabelled = (TRUTH > 0) & (EXAMPLES == 0)
    foreground, height, *weights = object_targets(EXAMPLES, SEEDS, None, np.full(2, 0.75))
    assert not np.any(weights, axis=0)[unlabelled & ~binary_dilation(EXAMPLES, iterations=3)].any()
    assert np.array_equal(foreground > 0, EXAMPLES > 0)
    assert all(height[number == EXAMPLES].max() == 1 for number in range(1, 30, 2))
    assert np.all(weights, axis=0)[SEEDS == 1].all()
    foreground, _, weight, _ = object_targets(EXAMPLES, SEEDS, unlabelled, np.full(2, 0.75))
    assert weight[unlabelled].any()
    assert foreground[unlabelled & (weight > 0)].all()


def test_objects_alone_are_complete_and_dabs_give_classes():
    assert np.array_equal(labelled(TRUTH).background[0], TRUTH == 0)
    seeds = SEEDS + np.uint8(5) * (TRUTH == 3) + np.uint8(2) * (TRUTH == 7)
    own = labelled(EXAMPLES, seeds)
    assert own.classes == {3: 5, 7: 2}
    strokes = own.example([2, 5], borders=False).seeds[0]
    assert np.unique(TRUTH[strokes > 1]).tolist() == [3, 7]  # The others' classes are unknown.


def test_a_fifth_is_held_out_and_stays_so_as_examples_are_added():
    few, many = labelled(EXAMPLES, SEEDS), labelled(TRUTH)
    held_out = HeldOut.fairest([few], RADII)
    before, after = (np.unique(one.objects[held_out.mask(one)])[1:] for one in (few, many))
    assert len(before) == 3
    assert set(before) == {number for number in after if number % 2}
    assert not np.isin(TRUTH[~held_out.mask(many)[0]], after).any()


def test_the_estimate_counts_misses_and_false_objects_on_held_out_labels_only():
    tile = labelled(TRUTH)
    held_out = HeldOut.fairest([tile], RADII)
    mask = held_out.mask(tile)
    held = np.unique(tile.objects[mask])[1:]
    assert held_out.objects_score([(tile, tile.objects * mask)]) == Validation(1, 6)
    found = np.where(tile.objects == held[0], 0, tile.objects)
    assert held_out.objects_score([(tile, found)]).score == pytest.approx(10 / 11)
    found[mask & tile.background] = 99
    assert held_out.objects_score([(tile, found)]).score == pytest.approx(10 / 12)


def test_the_interval_is_wilsons():
    expected = binomtest(5, 6).proportion_ci(0.9, "wilson")
    assert Validation(5 / 6, 6).interval == pytest.approx(tuple(expected), abs=1e-3)


def test_of_too_many_images_an_even_share_is_kept_with_every_class(monkeypatch):
    monkeypatch.setattr(tiles, "MOST_PIXELS", 3 * TRUTH.size)
    images = [labelled(None, 1 + (TRUTH > 0) * (2 if n == 2 else 1)) for n in range(9)]
    kept = [one.image for one in tiles.within_budget(images)]
    assert kept == [images[n].image for n in (0, 2, 4, 8)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([IMAGE], [TRUTH * (TRUTH < 3)]), "2 whole objects to learn from, and needs at least 3"),
        (([IMAGE], [0 * TRUTH], [SEEDS]), "0 whole objects"),
        (([IMAGE], [TRUTH], [0 * SEEDS]), "Paint a few strokes of background"),
        (([IMAGE], None, [SEEDS]), "only one class"),
        (([IMAGE], None, [0 * SEEDS]), "at least two classes"),
        (
            ([IMAGE], None, [SEEDS + 2 * (IMAGE.max() == IMAGE)]),
            "labelled pixels, and training needs at least 20",
        ),
        (([IMAGE], [TRUTH > 0]), "scipy.ndimage.label"),
        (([IMAGE], [TRUTH[1:]], [SEEDS]), "shape"),
        (([IMAGE], [TRUTH[1:]]), "shape"),
        (([IMAGE],), "needs objects, seeds or both"),
        (([IMAGE], [TRUTH, TRUTH]), "as many arrays"),
        ((IMAGE, TRUTH), "train([image], [objects])"),
    ],
)
def test_bad_examples_get_a_message_that_says_what_to_add(arguments, message):
    with pytest.raises(egsis.InputError, match=re.escape(message)):
        egsis.train(*arguments)


@pytest.mark.parametrize("options", [{"steps": 0}, {"steps": 2.5}, {"seed": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(egsis.InputError, match="must be a whole number"):
        egsis.train([IMAGE], [TRUTH], **options)


def test_without_pytorch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(egsis.InputError, match=re.escape(install_command("deep"))):
        egsis.train([IMAGE], [TRUTH])
