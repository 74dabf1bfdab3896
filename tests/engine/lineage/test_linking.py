"""Objects that were found in each frame get ids that last."""

import numpy as np
import pytest
from skimage.measure import label

import napari_egsis as egsis
from napari_egsis.core.objects import Detections
from napari_egsis.engine.lineage.linking import link_frames
from tests.films import agreement, film, left, right


def blobs(truth):
    return np.array([label(frame > 0) for frame in truth])


def test_cells_that_merge_in_one_blob_are_parted_unless_it_is_dabbed():
    _, truth = film(lambda t: (26, 30 + 6 * t), lambda t: (38, 90 - 6 * t))
    found = blobs(truth)
    assert found[5].max() == 1
    linked = egsis.link_objects(found)
    np.testing.assert_array_equal(linked > 0, found > 0)
    assert min(agreement(linked, truth, 2, 1), agreement(linked, truth, 3, 2)) > 0.8
    dabbed = link_frames(((0, Detections.of(one, 1, one > 0)) for one in found), None)
    assert [len(np.unique(one.labels)) for one in dabbed][5] == 2


def test_a_missed_object_goes_on_a_vanished_one_ends_and_a_new_one_has_a_new_id():
    _, truth = film(
        lambda t: right(t) if t not in (3, 4) else None,
        lambda t: (37, 14 + 7 * t) if t < 3 else None,
        lambda t: (37, 14 + 7 * t) if t > 6 else None,
    )
    np.testing.assert_array_equal(egsis.link_objects(blobs(truth) * 10.0**12), truth - (truth > 0))


def test_a_fragment_leaves_the_id_to_its_object():
    _, truth = film(lambda t: (30, 30 + t))
    truth[4, :, 35] = 0
    linked = egsis.link_objects(blobs(truth))
    assert np.unique(linked[5:]).tolist() == [0, 1]


def test_classes_and_lines_share_no_id():
    found = blobs(film(right, left, frames=2)[1])
    frames = [(0, found[0], [0, 4, 4]), (1, found[0], [0, 4, 4]), (0, found[1], [0, 4, 9])]
    linked = list(link_frames([(n, Detections(x, np.array(c))) for n, x, c in frames], None))
    assert [np.unique(one.labels).tolist() for one in linked] == [[0, 1, 2], [0, 4, 5], [0, 1, 3]]
    assert linked[0].classes.tolist() == [0, 4, 4, 9, 4, 4]


@pytest.mark.parametrize("objects", [np.zeros((4, 4), int), np.full((2, 4, 4), -1)])
def test_what_is_no_series_of_objects_is_refused(objects):
    with pytest.raises(egsis.InputError):
        egsis.link_objects(objects)


class Unread:
    """A lazy array that fails the test if any of it is read."""

    dtype = np.dtype(np.uint8)

    def __init__(self, *shape):
        self.shape = shape


@pytest.mark.parametrize(
    "call",
    [
        lambda: egsis.link_objects(Unread(65, 2048, 2048)),
        lambda: egsis.track(Unread(65, 2048, 2048), Unread(65, 2048, 2048)),
        lambda: egsis.track(Unread(65, 2048, 2048, 3), box={0: Unread(2048, 2048)}),
        lambda: egsis.track(Unread(9, 30, 2048, 2048), {0: Unread(2048, 2048)}, channel_axis=0),
    ],
)
def test_a_time_lapse_past_the_limit_is_refused_unread(call):
    with pytest.raises(egsis.InputError, match="time-lapse is too large"):
        call()
