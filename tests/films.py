"""Small films of discs on given paths."""

import numpy as np

from tests.support import disc

SHAPE = (64, 128)


def film(*paths, frames=10, radius=8, shape=SHAPE):
    """Images, and ids from 2. A path gives the centre in each frame, or None."""
    truth = np.zeros((frames, *shape), np.uint8)
    for label, path in enumerate(paths, 2):
        for time in range(frames):
            if centre := path(time):
                truth[time][disc(shape, centre, radius)] = label
    light = 0.95 ** np.arange(frames)[:, None, None]
    noise = np.random.default_rng(0).normal(0, 3, truth.shape)
    return (40 + 120 * light * (truth > 0) + noise).astype(np.uint8), truth


def dabs(truth, *labels, background=True):
    """For one frame."""
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[1:3, 4:-4] = background
    for label in labels:
        seeds[disc(truth.shape, np.argwhere(truth == label).mean(axis=0).round(), 3)] = label
    return seeds


def agreement(objects, truth, label, own=None):
    """The lowest IoU over the frames. It is 1 where both lack the object."""
    ours, theirs = (a.reshape(len(a), -1) for a in (objects == (own or label), truth == label))
    return float(np.min(((ours & theirs).sum(1) + 1e-9) / ((ours | theirs).sum(1) + 1e-9)))


def right(time):
    return 20, 14 + 7 * time


def left(time):
    return 46, 110 - 6 * time


def family(leap=12.0, speed=2.0, direction=(0.6, 0.8), shape=(80, 96), spacing=(1, 1), frames=10):
    """Images and ids of a drifting mother, 2, who shares her volume between 3 and 4 in frame 4.

    The daughters appear a `leap` to either side of her, and part with a `speed`.
    """
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing - np.multiply(shape, spacing) / 2
    truth = np.zeros((frames, *shape), np.uint8)
    for time, frame in enumerate(truth):
        offsets = places - (time - 4) * np.eye(len(shape))[-1]
        if time < 4:
            frame[np.linalg.norm(offsets, axis=-1) < 10] = 2
            continue
        side = np.where(offsets @ direction > 0, 1, -1)
        offsets -= side[..., None] * (leap + speed * (time - 4)) * direction
        inside = np.linalg.norm(offsets, axis=-1) < 10 * 0.5 ** (1 / len(shape))
        frame[inside] = 3 + (side[inside] > 0)
    noise = np.random.default_rng(0).normal(0, 5, truth.shape)
    return (40 + 120 * (truth > 0) + noise).astype(np.uint8), truth
