import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor_kernel

import napari_egsis as egsis
from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.seeded.features import texture
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeded.superpixels.regions import measure
from napari_egsis.engine.seeded.thesis.method import choose_sources, similarities
from tests.support import iou


def five_statistics(values):
    return [f(values) for f in (np.mean, np.median, np.var, np.std, lambda v: np.quantile(v, 0.25))]


def regions_of(labels):
    return measure(labels.astype(np.int32), np.zeros((1, *labels.shape), np.float32), np.ones(3))


def test_comatrix_matches_scikit_image():
    greys = np.random.default_rng(0).integers(0, 12, (40, 50)).astype(np.uint8) * 20
    levels = greys.astype(np.uint16)[None, None] * 64
    found = texture.comatrix(levels, regions_of(np.zeros((1, 40, 50))))
    matrix = graycomatrix(greys, [10], np.arange(4) * np.pi / 4, normed=True)
    names = ("contrast", "correlation", "energy", "homogeneity")
    expected = [five_statistics(graycoprops(matrix, name)) for name in names]
    np.testing.assert_allclose(found.reshape(5, 4).T, expected, atol=1e-9)


def test_gabor_matches_direct_convolution():
    levels = np.random.default_rng(0).integers(0, MAX_LEVEL, (1, 1, 40, 50)).astype(np.uint16)
    labels = np.tile(np.arange(50) // 20, (1, 40, 1))
    responses = [
        ndimage.convolve(
            levels[0, 0] / MAX_LEVEL, gabor_kernel(f, theta, sigma_x=s, sigma_y=s).real
        )
        for theta in np.arange(4) * np.pi / 4
        for s in (1, 3)
        for f in (0.05, 0.25)
    ]
    expected = [np.ravel([five_statistics(r[labels[0] == v]) for r in responses]) for v in range(3)]
    np.testing.assert_allclose(texture.gabor(levels, regions_of(labels)), expected, atol=1e-5)


def test_similarities_are_the_published_formulas_on_scaled_features():
    features, edges = np.array([[0.0, 5e6], [3e6, 0.0]]), np.array([[0], [1]])
    assert similarities(features, edges, "comatrix") == pytest.approx(np.exp(-2))
    assert similarities(features, edges, "gabor") == pytest.approx(1 / (1 + np.log(5)))


def test_a_class_that_wins_no_vote_still_gets_a_source():
    assert choose_sources(np.array([[9, 9, 0], [0, 1, 0]])).tolist() == [0, 1, -1]


@pytest.mark.parametrize("features", ["color", "comatrix", "gabor"])
def test_whole_superpixels_are_labelled(scene, features):
    settings, shape = egsis.Settings.thesis(60, features), scene.seeds.shape
    prepared = Prepared(scene.image, find_layout(scene.image, None, None, 2), settings)
    labels, vertices = prepared.solve(scene.seeds).labels, prepared.method.graph.vertices(shape)
    assert np.unique(labels).tolist() == [1, 2]
    assert all(np.ptp(labels[vertices == v]) == 0 for v in np.unique(vertices))


def test_edge_weights_decide_when_seeds_are_few():
    """The seeds are the same, and only the place of the image's one border differs."""
    seeds = np.zeros((40, 120), np.uint8)
    seeds[20, 2], seeds[20, 117] = 1, 2
    settings = egsis.Settings(method="thesis", superpixels=48, competition=0.0, steps=300)
    areas = []
    for border in (40, 80):
        image = np.broadcast_to(np.arange(120) >= border, seeds.shape)
        labels = egsis.segment(image, seeds, settings=settings)
        areas.append(np.count_nonzero(labels == 1))
        assert iou(labels, image + 1) > 0.7
    assert areas[0] < areas[1]
