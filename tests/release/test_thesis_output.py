"""The thesis preset gives exactly the pixels that release 0.1.0 gave."""

import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import STORED


@pytest.mark.parametrize("features", ["comatrix", "gabor"])
@pytest.mark.parametrize(
    ("scene", "spacing"), [("color", None), ("grey", None), ("volume", (2, 1, 1))]
)
def test_the_labels_are_the_stored_ones(scene, spacing, features):
    with np.load(STORED / "thesis-0.1.0.npz") as stored:
        image, seeds, expected = (
            stored[f"{scene}_{part}"] for part in ("image", "seeds", features)
        )
        assert (stored[f"{scene}_comatrix"] != stored[f"{scene}_gabor"]).mean() > 0.01
    assert (expected != egsis.nearest_seed(seeds, spacing=spacing)).mean() > 0.05
    settings = egsis.Settings.thesis(features=features)
    labels = egsis.segment(image, seeds, settings=settings, spacing=spacing)
    np.testing.assert_array_equal(labels, expected)
