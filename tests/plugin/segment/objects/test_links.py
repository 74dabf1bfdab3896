"""The review tools for links and divisions, in the window and in Python."""

import numpy as np
import pytest

import napari_egsis as egsis
from tests.plugin.crowd import correct
from tests.plugin.family import (
    IMAGES,
    LABELS,
    LOWER,
    MOTHER,
    UPPER,
    click,
    go,
    imported,
    other,
    use,
)


@pytest.fixture
def bench(bench):
    return imported(bench)


@pytest.fixture
def objects():
    project = egsis.open_project()
    own = project.objects(project.add_image(IMAGES, axes="TYX"))
    own.import_labels(LABELS)
    return own


def mothers(bench):
    return bench.workspace.present.objects.predecessors


def test_each_correction_is_one_step_and_python_does_the_same(bench, objects):
    steps = [
        ("divide", objects.mark_division, (MOTHER, UPPER, LOWER), "2 divides into 3 and 4 after"),
        ("undivide", objects.unmark_division, (LOWER,), "2 goes on without a division. The other"),
        ("break", objects.disconnect, (other(3),), "5 now ends before frame 3, where track"),
        ("link", objects.connect, (other(3), other(2)), "Track 5 now goes on in frame 3"),
        ("link", objects.connect, (other(0), other(1)), "Confirmed track 5"),
        ("link", objects.connect, (MOTHER, UPPER), "The part that was cut off is"),
        ("divide", objects.mark_division, (MOTHER, UPPER, LOWER), "Track 2 divides into"),
        ("break", objects.disconnect, (UPPER,), "no longer comes from track 2"),
    ]
    states = []
    for tool, call, pixels, news in steps:
        states.append((bench.kept.data.copy(), mothers(bench)))
        use(bench, tool, *pixels)
        call(*pixels)
        assert news in bench.status
        np.testing.assert_array_equal(bench.kept.data, objects.labels)
        assert dict(objects.tracks().query("parent > 0")[["id", "parent"]].values) == mothers(bench)
    for labels, known in reversed(states):
        bench.do(bench.controller.undo)
        np.testing.assert_array_equal(bench.kept.data, labels)
        assert mothers(bench) == known


def test_the_first_click_shows_in_every_frame_until_it_is_cancelled(bench):
    proofreading = bench.controller.proofreading
    for cancel in (bench.controller.undo, proofreading.cancel_clicks):
        use(bench, "link", MOTHER)
        go(bench, 4)
        shown = proofreading.layer.data > 0
        assert (shown == shown[1]).all()
        assert set(LABELS[1][shown[1]]) == {2}
        assert "The cell in frame 1 is outlined" in bench.status
        bench.do(cancel)
        assert not proofreading.layer.data.any()
    click(bench, UPPER)
    np.testing.assert_array_equal(bench.kept.data, LABELS)


def test_a_wrong_click_is_refused_and_the_earlier_ones_stay(bench):
    use(bench, "divide", MOTHER)
    for pixel, refusal in (
        ((2, 2, 2), "no object here"),
        ((2, -5, 30), "no object here"),
        (other(1), "later frame"),
        (UPPER, ""),
        ((3, 18, 31), "first daughter"),
        (LOWER, ""),
    ):
        click(bench, pixel)
        assert refusal in bench.problem if refusal else not bench.problem
    assert mothers(bench) == {3: 2, 4: 2}


def test_merge_across_frames_links_and_split_says_why_it_cannot(bench):
    use(bench, "split", other(0), other(1))
    assert "different planes" in bench.problem
    use(bench, "merge", MOTHER)
    assert "another frame links" in bench.status
    click(bench, UPPER)
    np.testing.assert_array_equal(bench.kept.data, np.where(LABELS == 3, 2, LABELS))


def test_delete_takes_a_frame_or_the_track_and_says_which(bench, objects):
    use(bench, "delete", other(2))
    objects.delete(5, frame=2)
    assert "this frame only" in bench.status
    assert [5 in frame for frame in bench.kept.data] == [True, True, False, True, True]
    np.testing.assert_array_equal(bench.kept.data, objects.labels)
    use(bench, "divide", MOTHER, UPPER, LOWER)
    use(bench, "delete track", UPPER)
    assert "Deleted track 3 in all its frames. The division of track 2 is gone." in bench.status
    assert not bench.kept.data[LABELS == 3].any()


@pytest.mark.parametrize(("frame", "text"), [(0, "no object 3"), (5, "0 to 4"), (1.5, "whole")])
def test_python_refuses_a_frame_that_lacks_the_object(objects, frame, text):
    with pytest.raises(egsis.InputError, match=text):
        objects.delete(3, frame=frame)


def test_next_uncertain_link_shows_each_place_once_in_the_order_of_python(bench, objects):
    proofreading, links = bench.controller.proofreading, objects.uncertain_links()
    shown = set()
    assert {2, 3, 4} & set(links["id"][:1])
    for link in links.itertuples():
        if (places := frozenset([link.point, *link.others])) in shown:
            continue
        shown.add(places)
        bench.do(proofreading.next_link)
        assert bench.status.startswith(f"Track {link.id}, frame {link.frame} ")
        assert link.reason in bench.status
        assert bench.viewer.dims.current_step[0] == link.frame
        assert set(proofreading.layer.data.nonzero()[0]) == {place[0] for place in places}
    bench.do(proofreading.next_link)
    assert "No uncertain link is left. Shift+N begins again." in bench.status
    bench.do(proofreading.next_link)
    assert links["reason"][0] in bench.status


def test_a_still_image_has_no_links_to_correct(bench):
    imported(bench, LABELS[0], IMAGES[0], axis_labels=("y", "x"), name="still")
    correct(bench, "link")
    assert "Only the objects of a time-lapse" in bench.problem
