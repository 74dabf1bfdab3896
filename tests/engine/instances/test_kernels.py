import numpy as np
import pytest
from scipy import ndimage

from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.network import convolution, unet
from napari_egsis.engine.network.convolution import convolved


@pytest.mark.parametrize(("shape", "stride"), [((1, 1, 3), 1), ((4, 7, 16), 1), ((6, 22, 5), 2)])
def test_the_convolution_against_scipys(monkeypatch, shape, stride):
    monkeypatch.setattr(convolution, "_PER_THREAD", 10_000)
    random = np.random.default_rng(0)
    values = random.normal(size=shape).astype(np.float32)
    matrix = random.normal(size=(9 * shape[2] + 1, 32)).astype(np.float32)
    slow = [
        sum(
            ndimage.correlate(
                values[..., c], column[:-1].reshape(3, 3, -1)[..., c], mode="constant"
            )
            for c in range(shape[2])
        )
        + column[-1]
        for column in matrix.T
    ]
    frame = (1, 1), (1, 1), (0, 0)
    expected = np.pad(np.dstack(slow).clip(0)[::stride, ::stride], frame)
    assert np.allclose(convolved(np.pad(values, frame), matrix, stride), expected, atol=1e-4)


def slow_basins(height, mask, saddle):
    """Each pixel joins its highest neighbor's basin, and so does any basin that it nearly tops."""
    labels = np.zeros(mask.shape, int)
    for place in sorted(map(tuple, np.argwhere(mask)), key=lambda place: -height[place]):
        here = np.zeros(mask.shape, bool)
        here[place] = True
        around = ndimage.binary_dilation(here) & (labels > 0)
        others = labels[around]
        labels[place] = others[height[around].argmax()] if others.size else labels.max() + 1
        for other in others:
            pair = labels == other, labels == labels[place]
            if pair[0].any() and height[place] >= saddle * min(height[own].max() for own in pair):
                labels[pair[0]] = labels[place]
    return labels


@pytest.mark.parametrize("shape", [(1, 1, 40), (1, 14, 17), (4, 6, 7), (5, 9, 1)])
@pytest.mark.parametrize("saddle", [0, 0.8, 1])
def test_the_flood_against_a_slow_one(shape, saddle):
    random = np.random.default_rng(1)
    height = random.permutation(np.linspace(0.1, 1, np.prod(shape))).reshape(shape)
    mask = random.random(shape) < 0.8
    (labels, peaks), slow = basins(height, mask, saddle), slow_basins(height, mask, saddle)
    pairs = np.unique([labels.ravel(), slow.ravel()], axis=1)
    assert pairs.shape[1] == len(peaks) == len(np.unique(slow))
    assert np.allclose(peaks[1:], ndimage.maximum(height, labels, range(1, len(peaks))))


@pytest.mark.parametrize(("length", "count"), [(8, 2), (30, 1)])
def test_only_a_slender_basin_joins_over_a_lower_pass(length, count):
    height = np.ones((1, 5, 7 + length))
    height[..., 6] = 0.55
    assert basins(height, height > 0, 0.65, np.ones(3))[0].max() == count
    assert basins(height, height > 0, 0.65, np.array([1, 3, 1]))[0].max() == 2


def test_the_shipped_network_can_be_trained_on_generated_scenes():
    pytest.importorskip("torch")
    from training.fitting import train
    from training.samples import sample

    samples = [one for one in map(sample, range(3)) if one is not None]
    *_, layers = train(unet.shipped(), samples, 2)
    assert {name: matrix.shape for name, matrix in layers.items()} == unet.shapes(5, 2)
    assert 0 < np.abs(layers["coarse.1"] - unet.shipped()["coarse.1"]).max() < 0.01
