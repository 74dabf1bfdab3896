from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays, integer_dtypes, unsigned_integer_dtypes

from napari_egsis.core.labels import LabelStore
from napari_egsis.project import document
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import Pixels, ProjectImage


@given(arrays(integer_dtypes() | unsigned_integer_dtypes(), array_shapes(min_dims=2, max_dims=3)))
def test_a_raster_gives_its_labels_back_and_ignores_their_type(labels):
    raster = LabelStore.of(labels)
    assert raster.read().tolist() == labels.tolist()
    assert (raster, bool(raster)) == (LabelStore.of(np.asfortranarray(raster.read())), labels.any())


@pytest.fixture
def blank():
    image = ProjectImage("a", Pixels.of((np.zeros((50, 50)),)), {}, {})
    return Annotation.blank([image], image.whole(0, None))


@pytest.mark.parametrize("label", [0, 255, 65535, 70000])
def test_any_label_can_be_painted_into_a_result(blank, label):
    shown = blank.edited([(np.s_[:2, :2], ..., label), (np.s_[:1, :1], ..., 1)]).labels()
    assert shown[:3, :2].tolist() == [[1, label], [label, label], [0, 0]]


@pytest.mark.parametrize(
    ("bound", "value", "steps"), [("HISTORY", 3, 3), ("_HISTORY_BYTES", 5500, 2)]
)
def test_the_history_is_bounded(blank, monkeypatch, bound, value, steps):
    monkeypatch.setattr(document, bound, value)
    project, rng = document.Document(), np.random.default_rng(0)
    project.add(blank)
    for _ in range(6):
        noise = LabelStore.of(rng.integers(0, 256, (50, 50)))
        project.change("noise", {blank.id: replace(blank, strokes=noise)})
    for _ in range(steps):
        assert project.undoable == "noise"
        project.undo()
    assert (project.undoable, project.unsaved) == (None, True)
