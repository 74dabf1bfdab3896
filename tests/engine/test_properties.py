import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import napari_egsis as egsis


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = (*draw(st.lists(st.integers(1, 40), min_size=1, max_size=2)), draw(st.integers(6, 40)))
    image = gaussian_filter(rng.random((*shape, draw(st.integers(1, 5)))), 1.5)
    classes = draw(st.integers(2, 5))
    seeded = rng.random(shape) < draw(st.sampled_from([0, 0.02, 0.7]))
    seeds = seeded * rng.integers(1, classes + 1, shape)
    seeds.flat[rng.permutation(seeds.size)[:classes]] = np.arange(1, classes + 1)
    settings = egsis.Settings(
        reach=draw(st.sampled_from(["local", "image"])),
        features=draw(st.sampled_from(["color", "color", "comatrix", "gabor"])),
        superpixels=draw(st.sampled_from([1, 5, 3000])),
        competition=draw(st.sampled_from([0, 1])),
    )
    spacing = [draw(st.sampled_from([1, 1, 0.3, 50])) for _ in shape]
    return image, seeds, {"settings": settings, "spacing": spacing}


@given(problems())
def test_seeds_are_kept_and_every_pixel_gets_one_of_their_ids(problem):
    image, seeds, options = problem
    labels = egsis.segment(image, seeds, **options)
    np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert np.isin(labels, seeds[seeds > 0]).all()


@given(problems(), st.permutations([1, 2, 3, 40, 70000]))
def test_renaming_the_classes_only_renames_the_result(problem, ids):
    (image, seeds, options), names = problem, np.array([0, *ids])
    renamed = egsis.segment(image, names[seeds], **options)
    np.testing.assert_array_equal(renamed, names[egsis.segment(image, seeds, **options)])


@given(problems(), st.floats(0.001, 1000), st.floats(-1000, 1000))
def test_a_rescaled_intensity_changes_almost_nothing(problem, gain, offset):
    image, seeds, options = problem
    rescaled = egsis.segment(image * gain + offset, seeds, **options)
    assert np.mean(rescaled != egsis.segment(image, seeds, **options)) < 0.01


@given(problems())
def test_all_outside_a_box_is_background(problem):
    image, seeds, options = problem
    box = np.zeros(seeds.shape, bool)
    box[..., 2:-1] = True
    labels = egsis.segment_box(image, box, **options)
    assert (labels[~box] == 1).all()
    assert np.isin(labels, [1, 2]).all()
