"""A label store behaves as the array that it stands for, whatever its chunks and its window."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_egsis.core import labels as module
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import ObjectSet, Row, Status
from napari_egsis.core.window import Window

SHAPE = (3, 1, 11, 17)


@st.composite
def windows(draw):
    starts = [draw(st.integers(0, n - 1)) for n in SHAPE]
    return Window.of(
        starts, [draw(st.integers(a + 1, n)) for a, n in zip(starts, SHAPE, strict=True)]
    )


@pytest.fixture(autouse=True, scope="module")
def _small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_CHUNK_PIXELS", 24)
        yield


@settings(max_examples=60)
@given(st.lists(st.tuples(windows(), st.sampled_from([0, 1, 300, 2**40])), max_size=5), windows())
def test_any_writes_read_back_in_any_window(writes, view):
    array, store = np.zeros(SHAPE, np.uint64), LabelStore(SHAPE, view)
    for number, (window, label) in enumerate(writes):
        part = np.random.default_rng(number).integers(0, 2, window.shape, np.uint64) * label
        array[window.slices], store = part, store.write(part, window)
    assert np.array_equal(store.read(), array[view.slices])
    assert (store.ids, bool(store)) == (set(np.unique(array).tolist()) - {0}, array.any())
    assert store == LabelStore.of(array).seen_through(view)
    assert store.checksum == LabelStore.of(array).checksum
    assert sum(np.count_nonzero(store.read(block)) for block in store.blocks()) == np.count_nonzero(
        array
    )
    assert store.without([1]) == LabelStore.of(array * (array != 1)).seen_through(view)
    assert store.without_axis(1).chunks == LabelStore.of(array[:, 0]).chunks
    array[view.slices] = 0
    assert store.cleared_in_window().chunks == LabelStore.of(array).chunks


def test_a_stroke_on_a_huge_image_costs_only_its_chunks():
    store = LabelStore((10**6, 10**6), Window((0, 0), (4, 4)))
    far = store.write(np.ones((2, 3), np.uint8), Window((999_000, 5), (999_002, 8)))
    assert (len(far.chunks), far.read().any(), far.cropped()) == (1, False, store)
    assert far.write(np.ones((4, 4), np.uint8)).chunks[-1][1] is far.chunks[0][1]


def test_a_set_keeps_its_table_in_line_with_its_labels():
    labels = LabelStore.of(np.array([[1, 2, 0, 5]]))
    rows = {1: Row(2), 2: Row(3, parent=7), 5: Row(2, predecessor=1), 9: Row(2)}
    objects = ObjectSet.blank(labels.cleared()).changed(rows, labels=labels).accepting([2])
    assert (list(objects.rows), objects.accepted.ids, objects.predicted.ids) == (
        [1, 2, 5],
        {2},
        {1, 5},
    )
    after = objects.changed(labels=labels.without([5]), rejected=labels.without([1, 2]))
    assert (after.rows[5], after.next_id) == (Row(2, Status.REJECTED, 0, 1), 6)
    assert objects.without_predictions().former.ids == {1, 5}
    assert objects.without_predictions().corrections == objects.corrections
