import itertools

import numpy as np
import pytest

from napari_egsis.engine.seeded.thesis.lcu import edge_shares, unfold


def literal_lcu(a, sources, classes, competition, steps):
    """The published equations, one scalar at a time, on a dense matrix."""
    count = len(a)
    deg = (a > 0).sum(axis=1)
    n = np.tile(deg / deg.sum(), (classes, 1))
    start = n.sum(axis=1)
    crossed, delta = np.zeros((2, classes, count, count))
    for _ in range(steps):
        next_crossed, next_n = np.zeros_like(crossed), np.zeros_like(n)
        for c, i, j in itertools.product(range(classes), range(count), range(count)):
            total = sum(crossed[q, i, j] + crossed[q, j, i] for q in range(classes))
            sigma = 1 - (crossed[c, i, j] + crossed[c, j, i]) / total if total else 1 - 1 / classes
            p = 0 if sources[j] not in (-1, c) else a[i, j] / deg[i] * (1 - competition * sigma)
            next_crossed[c, i, j] = n[c, i] * p
        for c, j in itertools.product(range(classes), range(count)):
            rho = deg[j] / deg[sources == c].sum() if sources[j] == c else 0
            next_n[c, j] = next_crossed[c, :, j].sum() + rho * max(0, start[c] - n[c].sum())
        crossed, n = next_crossed, next_n
        delta += crossed
    return delta


def final_crossings(*arguments):
    *_, crossings = unfold(*arguments)
    return crossings


@pytest.mark.parametrize("competition", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_matches_the_equations(seed, competition):
    rng, count, classes = np.random.default_rng(seed), 9, 2 + seed % 3
    linked = np.triu(rng.random((count, count)) < 0.3, 1) | np.eye(count, k=1, dtype=bool)
    a = linked * rng.uniform(0.1, 1, linked.shape)
    sources = rng.permutation([*range(classes), 0, *[-1] * (count - classes - 1)])
    edges = np.array(np.nonzero(a), np.int32)
    delta = literal_lcu(a + a.T, sources, classes, competition, 12)
    found = final_crossings(edges, a[*edges], sources, classes, competition, 12)
    expected = delta[:, edges[0], edges[1]] + delta[:, edges[1], edges[0]]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("weak", [2, 7])
def test_with_few_seeds_the_weakest_edge_is_the_border(weak):
    edges = np.array([range(10), range(1, 11)], np.int32)
    weights = np.where(np.arange(10) == weak, 0.001, 1.0)
    sources = np.array([0, *[-1] * 9, 1])
    shares = edge_shares(edges, final_crossings(edges, weights, sources, 2, 0.2, 100), sources)
    assert shares.argmax(axis=0).tolist() == [0] * (weak + 1) + [1] * (10 - weak)
