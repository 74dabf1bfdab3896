import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.classifier import cutting
from napari_egsis.engine.classifier.features import resampled as scene
from napari_egsis.engine.classifier.features.pyramid import Pyramid, block_means
from tests.support import iou
from tests.wells import well


def tiled(monkeypatch, classifier, *given, size=(1, 128, 128), **options):
    with monkeypatch.context() as patch:
        patch.setattr(scene, "_VOLUME_TILE" if size[0] > 1 else "_PLANE_TILE", size)
        return classifier.predict(*given, **options)


@pytest.mark.parametrize("spacing", [1, 0.7, 1.6])
def test_tiles_agree_with_the_whole_also_where_some_are_empty(monkeypatch, spacing):
    first, other = well(0, noise=25), well(1, (450, 300), 30, noise=25)
    image = np.hstack([other.image, well(2, (450, 270), 0, noise=25).image]) + np.arange(570) / 9
    classifier = egsis.fit([first.image], [first.seeds], spacing=(1, 1))
    whole = classifier.predict(image, spacing=(spacing,) * 2)
    assert iou(whole[:, :300], other.truth) > 0.7
    parts = tiled(monkeypatch, classifier, image, spacing=(spacing,) * 2)
    assert (parts == whole).mean() >= 0.9995


def test_tiles_of_a_volume_agree_with_the_whole(monkeypatch):
    first, other = well(0, (24, 64, 64), 3, 7, noise=20), well(1, (64, 128, 96), 30, 7, noise=20)
    classifier = egsis.fit([first.image], [first.seeds])
    whole = classifier.predict(other.image)
    assert iou(whole, other.truth) > 0.6
    assert (
        tiled(monkeypatch, classifier, other.image, size=(32, 64, 256)) == whole
    ).mean() >= 0.999


def test_a_correction_crosses_the_border_of_its_tile(monkeypatch):
    one = well(0)
    classifier, (y, x) = egsis.fit([one.image], [one.seeds]), one.centres[0]
    seeds = np.zeros_like(one.seeds)
    seeds[y - 1 : y + 2, x - 5 : x - 1] = 1
    parts = tiled(monkeypatch, classifier, one.image, seeds, size=(1, 512, x))
    assert (parts[y - 4 : y + 4, x : x + 8] == 1).all()


def test_a_cut_in_pieces_is_the_whole_cut(monkeypatch):
    noisy = well(0, noise=150, count=6)
    classifier = egsis.fit([noisy.image], [noisy.seeds])
    whole = classifier.predict(noisy.image)
    monkeypatch.setattr(cutting, "_PIECE", 4000)
    assert (classifier.predict(noisy.image) == whole).mean() > 0.998


def test_the_pyramid_against_plain_filters():
    values = np.random.default_rng(0).random((1, 37, 50), np.float32)
    pyramid = Pyramid.of((np.inf, 1, 1))
    largest = ndimage.maximum_filter(values, (1, 11, 11), mode="nearest")
    assert np.array_equal(pyramid.envelope(values, 2, 5, np.maximum), largest)
    means = np.pad(values, ((0, 0), (0, 1), (0, 0)), "edge").reshape(19, 2, 25, 2).mean((1, 3))
    assert np.allclose(block_means(values, (1, 2, 2))[0], means)
    doubled = ndimage.zoom(values, (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    assert np.allclose(pyramid.up(values, 1, 0, doubled.shape), doubled, atol=1e-6)
