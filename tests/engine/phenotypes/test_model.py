import pickle

import numpy as np
import pytest

from napari_egsis.engine.phenotypes.model import PhenotypeModel
from napari_egsis.errors import InputError


def cloud(counts, shift, seed, shifted=40):
    """Rows of 40 features. Each class lies `shift` deviations from the last in some of them."""
    classes = np.repeat(np.arange(len(counts)), counts)
    rows = np.random.default_rng(seed).normal(size=(len(classes), 40))
    rows[:, :shifted] += shift * classes[:, None]
    return np.exp(rows / 5), classes


def test_the_order_does_not_count_and_a_pickle_is_the_same():
    rows, classes = cloud([9, 4, 1], 0.5, 0)
    order = np.random.default_rng(0).permutation(len(rows))
    model = PhenotypeModel.fit(rows, 70000 - 5 * classes)
    other = pickle.loads(pickle.dumps(PhenotypeModel.fit(rows[order], 70000 - 5 * classes[order])))
    assert model.classes.tolist() == [69990, 69995, 70000]
    np.testing.assert_array_equal(model.probabilities(rows), other.probabilities(rows))
    np.testing.assert_allclose(model.probabilities(rows).sum(axis=1), 1)
    assert model.probabilities(rows[:0]).shape == (0, 3)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="two classes"):
        PhenotypeModel.fit(*cloud([5], 0, 0))


def test_equal_examples_of_two_classes_are_a_toss_up():
    model = PhenotypeModel.fit(np.zeros((4, 3)), np.array([1, 1, 2, 2]))
    np.testing.assert_allclose(model.probabilities(np.array([[0, 0, 0], [1, 1e38, -1e38]])), 0.5)


@pytest.mark.parametrize("counts", [(1, 1), (30, 1), (30, 3), (10, 10), (3000, 20)])
def test_a_rare_class_that_one_feature_separates_is_not_overcalled(counts):
    model = PhenotypeModel.fit(*cloud(counts, 14, 0, shifted=1))
    rows, classes = cloud([1000, 10], 14, 1, shifted=1)
    np.testing.assert_array_equal(model.probabilities(rows).argmax(axis=1), classes)


def test_classes_count_alike_whatever_their_examples():
    rows = cloud([300, 300], 0.4, 99)[0]
    models = [PhenotypeModel.fit(*cloud([40, 5], 0.4, seed)) for seed in range(10)]
    assert 1 / 3 < np.mean([model.probabilities(rows).argmax(axis=1) for model in models]) < 2 / 3


@pytest.mark.parametrize("shift", [0, 0.4, 1])
def test_confidence_follows_accuracy(shift):
    rows, classes = cloud([300, 300], shift, 99)
    models = [PhenotypeModel.fit(*cloud([15, 15], shift, seed)) for seed in range(8)]
    found = np.array([model.probabilities(rows) for model in models])
    assert abs(found.max(axis=2).mean() - np.mean(found.argmax(axis=2) == classes)) < 0.15
