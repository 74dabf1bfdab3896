"""Each kernel against slow, obvious code or an independent library."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra, maximum_flow
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab
from skimage.measure import label

from napari_egsis.engine.classifier.features.filters import derivatives
from napari_egsis.engine.graph.adjacency import UNREACHED, Adjacency
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.graph.potts import Unary, smooth
from napari_egsis.engine.image.colors import blur, to_colors
from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.superpixels.connectivity import components, merge_fragments
from napari_egsis.engine.seeded.superpixels.regions import measure
from napari_egsis.engine.seeded.superpixels.slic import slic

generators = st.integers(0, 10_000).map(np.random.default_rng)


def random_graph(rng, count):
    linked = np.triu(rng.random((count, count)) < 3 / count, 1) | np.eye(count, k=1, dtype=bool)
    edges = np.array(np.nonzero(linked), np.int32)
    return edges, rng.integers(1, 9, edges.shape[1]).astype(float)


def matrix_of(edges, weights, count):
    upper = coo_array((weights, tuple(edges)), (count, count)).toarray()
    return upper + upper.T


@given(generators)
def test_minimum_cut_equals_scipys_maximum_flow(rng):
    edges, weights = random_graph(rng, 150)
    gain = rng.integers(-12, 13, 150)
    capacity = matrix_of(edges, weights, 152)
    capacity[150, :150], capacity[:150, 151] = gain.clip(min=0), (-gain).clip(min=0)
    flow = maximum_flow(coo_array(capacity.astype(np.int32)).tocsr(), 150, 151).flow_value
    chosen = min_cut(gain, Adjacency.of(edges, 150), weights)
    severed = weights[chosen[edges[0]] != chosen[edges[1]]].sum()
    assert gain.clip(min=0).sum() - gain[chosen].sum() + severed == flow


@given(generators)
def test_smoothing_of_two_classes_is_optimal(rng):
    edges, weights = random_graph(rng, 8)
    best, margin = rng.integers(0, 2, 8).astype(np.uint16), rng.integers(0, 12, 8)

    def cost(classes):
        return margin[classes != best].sum() + weights[classes[edges[0]] != classes[edges[1]]].sum()

    lowest = min(cost(np.array(classes)) for classes in itertools.product((0, 1), repeat=8))
    unary = Unary.of(margin * (best == np.arange(2)[:, None]))
    assert cost(smooth(unary, Adjacency.of(edges, 8), weights)) == lowest


@given(generators)
def test_distances_equal_dijkstras(rng):
    edges, lengths = random_graph(rng, 60)
    sources = np.isin(np.arange(60), rng.integers(0, 60, 3))
    expected = dijkstra(matrix_of(edges, lengths, 60), indices=np.flatnonzero(sources)).min(axis=0)
    found = Adjacency.of(edges, 60).distances(UNREACHED * ~sources[None], lengths)
    np.testing.assert_allclose(found[0], expected)


@given(generators)
def test_components_equal_scipys(rng):
    edges = rng.integers(0, 80, (2, 60))
    _, expected = connected_components(coo_array((np.ones(60), tuple(edges)), (80, 80)))
    np.testing.assert_array_equal(components(edges, 80), expected)


@given(generators, st.booleans())
def test_pieces_equal_scikit_images(rng, corners):
    labels = rng.integers(0, 9, (4, 9, 11)).astype(np.int32)
    found = merge_fragments(labels, np.zeros((1, 4, 9, 11), np.float32), 0, keep_detail=corners)
    np.testing.assert_array_equal(found + 1, label(labels + 1, connectivity=1 + 2 * corners))


@given(generators)
def test_steady_state_equals_a_dense_solve(rng):
    edges, weights = random_graph(rng, 60)
    matrix, inflow = matrix_of(edges, weights, 60), rng.random(60)
    outflow = matrix.sum(axis=0) + inflow + 0.1
    network = Adjacency.of(edges, 60)
    (found,) = steady_state(network, weights, outflow, inflow[None], np.zeros((1, 60)), 1e-9)
    np.testing.assert_allclose(found, np.linalg.solve(np.diag(outflow) - matrix, inflow), atol=1e-6)


def test_colors_are_cielab():
    levels = np.random.default_rng(0).integers(0, MAX_LEVEL + 1, (3, 1, 20, 20)).astype(np.uint16)
    np.testing.assert_allclose(
        to_colors(levels), rgb2lab(levels / MAX_LEVEL, channel_axis=0), atol=0.2
    )


def test_blur_is_gaussian():
    colors = np.random.default_rng(0).random((2, 12, 14, 16), np.float32)
    expected = ndimage.gaussian_filter(colors, (0, 0.8, 1, 1.5), truncate=2.4)
    inner = np.s_[:, 2:-2, 2:-2, 4:-4]
    np.testing.assert_allclose(blur(colors, [0.8, 1, 1.5])[inner], expected[inner], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 50, 70), (20, 25, 30)])
def test_superpixels_are_connected_and_follow_an_edge(shape):
    side = np.indices(shape)[1:].sum(axis=0) > 27
    colors = side * 60 + np.random.default_rng(0).normal(0, 2, shape)
    colors = colors[None].astype(np.float32)
    labels = merge_fragments(slic(colors, np.ones(3), 6.0, 10.0, 4), colors, 9, keep_detail=False)
    assert label(labels + 1, connectivity=1).max() == labels.max() + 1
    assert set(labels[side]).isdisjoint(labels[~side])
    assert 0.7 < (labels.max() + 1) / np.prod(np.maximum(np.divide(shape, 6), 1)) < 1.4


def test_regions_are_measured_as_scipy_would():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 200, (8, 20, 20)).astype(np.int32)
    colors = rng.random((1, *labels.shape), np.float32)
    regions = measure(labels, colors, np.ones(3))
    means = ndimage.mean(colors[0], labels, range(200))
    np.testing.assert_allclose(regions.means[:, 0], means, atol=1e-6)
    turned = [np.moveaxis(labels, axis, 0) for axis in range(3)]
    pairs = np.sort(np.hstack([[a[1:].ravel(), a[:-1].ravel()] for a in turned]), axis=0)
    edges, contact = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1, return_counts=True)
    np.testing.assert_array_equal(regions.edges, edges)
    np.testing.assert_array_equal(regions.contact, contact)


def test_palette_entries_are_the_means_of_their_cells():
    samples = np.random.default_rng(0).normal(0, 20, (3000, 3)).astype(np.float32)
    palette = Palette.fit(samples.T, 5)
    entries = palette.entries(samples.T.copy(), np.arange(3000, dtype=np.int32))
    means = [samples[entries == entry].mean(axis=0) for entry in range(32)]
    np.testing.assert_allclose(palette.means, means, atol=1e-3)
    assert np.mean(cdist(samples, palette.means).argmin(axis=1) == entries) > 0.7


def test_merged_regions_equal_those_measured_afresh():
    rng = np.random.default_rng(0)
    labels, groups = (
        rng.integers(0, 200, (8, 20, 20), np.int32),
        np.arange(200, dtype=np.int32) // 7,
    )
    colors, spacing = rng.random((2, *labels.shape), np.float32), np.array([3.0, 1, 1])
    merged = measure(labels, colors, spacing).merged(groups)
    afresh = measure(groups[labels], colors, spacing)
    for name in ("sizes", "moments", "edges", "contact"):
        np.testing.assert_allclose(getattr(merged, name), getattr(afresh, name))


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (37, 21)])
def test_the_derivatives_against_scipys_filters_and_numpys_eigenvalues(shape):
    plane = np.random.default_rng(0).normal(size=shape).astype(np.float32)

    def filtered(values, taps, axis):
        return ndimage.correlate1d(values, taps, axis, mode="nearest")

    down, across = (filtered(plane, [-0.5, 0, 0.5], axis) for axis in (0, 1))
    yy, xx = (filtered(plane, [1, -2, 1], axis) for axis in (0, 1))
    xy = filtered(down, [-0.5, 0, 0.5], 1)
    low, high = np.linalg.eigvalsh(np.moveaxis([[yy, xy], [xy, xx]], (0, 1), (2, 3))).T
    valleys, ridges = high.T.clip(0), (-low.T).clip(0)
    expected = [np.hypot(down, across), valleys, ridges, down**2, across**2, down * across]
    lines = np.empty((2, *shape), np.float32)
    assert np.allclose(derivatives(plane, lines), expected, atol=1e-4)
    assert np.allclose(lines, [valleys, ridges], atol=1e-4)
