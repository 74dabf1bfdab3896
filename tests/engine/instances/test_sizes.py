"""Every size that was dabbed is found."""

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.classifier.features import resampled as scene
from tests.support import disc

SHAPE = (300, 300)
SMALL = [(200 + 28 * row, 20 + 28 * column) for row in range(4) for column in range(10)]
CLUMP = [
    (140 + 7 * row, 200 + 8 * column + 4 * (row % 2)) for row in range(3) for column in range(3)
]


def field(large):
    """Three large discs, of which two touch, a middling one, and small ones, some in a clump."""
    discs = [((50, 48), large), ((50, 46 + 2 * large), large), ((50, 245), large), ((140, 50), 11)]
    truth = np.zeros(SHAPE, int)
    for number, (place, radius) in enumerate(discs + [(p, 4) for p in SMALL + CLUMP], 1):
        truth[disc(SHAPE, place, radius - 0.4 * (place in CLUMP))] = number
    image = ndimage.gaussian_filter(1000.0 * (truth > 0), 0.8)
    return image + np.random.default_rng(0).normal(200, 10, SHAPE), truth, discs


def dabs(places):
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[175:179, 5:295] = 1
    for place in places:
        seeds[disc(SHAPE, place, 2.5)] = 2
    return seeds


@pytest.mark.parametrize("large", [18, 40])
@pytest.mark.parametrize(("on_large", "on_small"), [(3, 1), (1, 4)])
def test_large_and_small_objects_are_found_together(large, on_large, on_small):
    image, truth, discs = field(large)
    seeds = dabs([place for place, _ in discs[-2::-1][:on_large]] + SMALL[:on_small])
    assert egsis.score_objects(egsis.segment_objects(image, seeds), truth).f1 == 1


def test_the_sizes_are_stored_and_tiles_agree(tmp_path, monkeypatch):
    image, truth, discs = field(30)
    egsis.write_classifier(tmp_path / "c", egsis.fit([image], [dabs([discs[2][0], *SMALL[:2]])]))
    monkeypatch.setattr(scene, "_PLANE_TILE", (1, 192, 192))
    objects = egsis.read_classifier(tmp_path / "c").predict_objects(image[::-1])
    assert egsis.score_objects(objects, truth[::-1]).f1 == 1


def test_balls_of_two_sizes():
    shape, small = (40, 64, 110), [(z, y, 92) for z in (10, 28) for y in (10, 30, 52)]
    truth = disc(shape, (20, 30, 35), 17) + sum(
        n * disc(shape, p, 4) for n, p in enumerate(small, 2)
    )
    seeds = 2 * sum(disc(shape, place, 2) for place in [(20, 30, 35), *small[:2]])
    seeds[20, 2:62, 70:73] = 1
    image = (truth > 0) + np.random.default_rng(0).normal(0, 0.05, shape)
    assert egsis.score_objects(egsis.segment_objects(image, seeds), truth).f1 == 1
