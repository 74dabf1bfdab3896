import numpy as np

from napari_egsis.measuring.owners import owned_tiles


def test_each_object_is_held_once_and_a_huge_one_comes_alone():
    rng, shape = np.random.default_rng(0), (1, 9000, 7000)
    starts = rng.integers(0, (1, 8900, 6900), (500, 3))
    boxes = np.stack([starts, starts + rng.integers(1, (2, 100, 100), (500, 3))], axis=1)
    boxes[7] = (0, 3, 3), (1, 8000, 6000)
    tiles = list(owned_tiles(boxes, shape, (0, 5, 5)))
    assert sorted(np.concatenate([rows for rows, _ in tiles])) == list(range(500))
    for rows, window in tiles:
        assert (np.maximum(boxes[rows, 0] - (0, 5, 5), 0) >= window.starts).all()
        assert (np.minimum(boxes[rows, 1] + (0, 5, 5), shape) <= window.stops).all()
        assert rows.tolist() == [7] or max(window.shape) <= 1024 + 110
    assert not list(owned_tiles(boxes[:0], shape, 0))
