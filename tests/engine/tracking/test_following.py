"""Outlined objects are followed through a time-lapse, and further marks correct that."""

from itertools import islice

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.tracking.following import Follower, Marked
from tests.films import agreement, dabs, film, left, right
from tests.support import disc

IMAGES, TRUTH = film(right, left)
FIRST = dabs(TRUTH[0], 2, 3)


def follower(images):
    def solve(place, seeds, _box):
        return egsis.segment(images[place], seeds)

    return Follower(
        images.shape[:1], lambda place: images[place][None], solve, None, egsis.Settings()
    )


def labels_of(steps):
    last = {step.place: step.labels for step in steps}
    return np.array([last[place] for place in sorted(last)])


@pytest.mark.parametrize("time", [0, 4, -1])
def test_objects_are_followed_both_ways(time):
    objects = egsis.track(IMAGES, {time: dabs(TRUTH[time], 2, 3)})
    assert min(agreement(objects, TRUTH, label) for label in (2, 3)) > 0.9


def test_objects_of_one_class_get_an_id_each():
    objects = egsis.track(IMAGES, {0: np.minimum(FIRST, 2)})
    assert min(agreement(objects, TRUTH, label) for label in (2, 3)) > 0.9


def test_a_box_is_followed_in_color_and_the_rest_is_left():
    box = np.zeros(TRUTH.shape, bool)
    box[0, 8:33, 2:27] = True
    objects = egsis.track(np.array([IMAGES, IMAGES // 2]), box=box, channel_axis=0)
    assert agreement(objects, TRUTH, 2) > 0.9
    assert objects.max() == 2


@pytest.mark.parametrize("speed", [0, 4])
@pytest.mark.parametrize("marked", [(2,), (2, 3)])
def test_a_vanished_object_ends_though_its_neighbor_takes_its_place(speed, marked):
    images, truth = film(
        lambda t: (30, 50 + speed * t) if t < 4 else None,
        lambda t: (30, max(50, 82 - 5 * t) + speed * t),
    )
    steps = list(follower(images).follow({(0,): Marked(dabs(truth[0], *marked))}))
    assert min(agreement(labels_of(steps), truth, label) for label in marked) > 0.8
    assert max(steps, key=lambda step: step.uncertainty).place == (4,)


def test_an_object_outlasts_a_blank_frame_and_a_jump_of_the_stage():
    images, truth = (one.copy() for one in (IMAGES, TRUTH))
    images[6:], truth[6:] = (np.roll(one[6:], -30, axis=2) for one in (images, truth))
    images[2], truth[2] = 40, 0
    objects = egsis.track(images, {0: FIRST})
    assert min(agreement(objects, truth, label) for label in (2, 3)) > 0.9


def test_a_stroke_on_empty_ground_does_not_revive_a_still_object():
    images, truth = film(
        lambda t: (32, 80) if t < 2 else None, lambda t: (32, 8 + 8 * t), frames=12
    )
    seeds = dabs(truth[0], 2)

    def solve(_place, _seeds, _box):
        return 1 + (truth[0] == 2).astype(np.uint8)

    eager = Follower((12,), lambda place: images[place][None], solve, None, egsis.Settings())
    assert agreement(labels_of(eager.follow({(0,): Marked(seeds)})), truth, 2) > 0.9


def test_a_hot_pixel_does_not_hide_its_object():
    images = IMAGES[:4].astype(np.uint16)
    images[2, *right(2)] = 65535
    assert agreement(egsis.track(images, {0: FIRST}), TRUTH[:4], 2) > 0.9


def test_objects_of_one_class_that_are_dabbed_again_on_their_way_keep_their_ids():
    images, truth = IMAGES[:8].copy(), TRUTH[:8].copy()
    images[3:6], truth[3:6] = 40, 0
    marks = {0: FIRST, 7: dabs(truth[7], 2, 3, background=False)}
    objects = egsis.track(images, {time: np.minimum(own, 2) for time, own in marks.items()})
    assert min(agreement(objects, truth, label) for label in (2, 3)) > 0.9


def test_an_object_far_from_one_that_ended_is_another():
    images, truth = film(
        lambda t: right(t) if t < 2 else None, lambda t: left(t - 3) if t > 2 else None, frames=5
    )
    marks = {0: dabs(truth[0], 2), 4: np.minimum(dabs(truth[4], 3, background=False), 2)}
    assert min(agreement(egsis.track(images, marks), truth, label) for label in (2, 3)) > 0.9


@pytest.mark.parametrize("frames", [1, 2])
def test_objects_have_an_id_each_where_every_frame_is_marked(frames):
    seeds = np.minimum([dabs(one, 2, 3) for one in TRUTH[:frames]], 2)
    objects = egsis.track(IMAGES[:frames], seeds)
    assert min(agreement(objects, TRUTH[:frames], label) for label in (2, 3)) > 0.9


def test_the_pieces_of_a_mask_are_linked():
    np.testing.assert_array_equal(egsis.link_objects(TRUTH > 0), np.maximum(TRUTH, 1) - 1)


def test_volumes_are_followed():
    t, z, y, x = np.ogrid[:5, :8, :32, :64]
    truth = np.sqrt((3 * (z - 3 - t / 4)) ** 2 + (y - 18) ** 2 + (x - 12 - 6 * t) ** 2) < 8
    seeds = np.zeros(truth.shape[1:], np.uint8)
    seeds[3, 16:21, 10:15], seeds[3, 1:3] = 2, 1
    noise = np.random.default_rng(0).normal(0, 0.05, truth.shape)
    assert agreement(egsis.track(truth + noise, {0: seeds}, spacing=(3, 1, 1)), 2 * truth, 2) > 0.8


@pytest.mark.parametrize("reach", ["local", "image"])
def test_a_still_scene_with_a_region_is_as_with_lent_seeds(reach):
    images, truth = film(lambda _: (20, 30), lambda _: (20, 90), frames=3)
    seeds, settings = dabs(truth[0], 2), egsis.Settings(reach=reach)
    images[:, 48:], seeds[55:58, 10:100] = images[:, 48:] + 50, 7
    lent = np.array([egsis.segment(one, seeds, settings=settings) for one in images])
    expected = lent * (lent > 1)
    expected[:, :, 60:][expected[:, :, 60:] == 2] = 8  # The look-alike has an id of its own.
    np.testing.assert_array_equal(egsis.track(images, {0: seeds}, settings=settings), expected)


def test_a_still_object_that_only_its_changing_texture_shows_is_not_lost():
    truth = 2 * np.array([disc((64, 96), (32, 48), 20)] * 4)
    images = np.random.default_rng(0).normal(0, 1, truth.shape) * (1 + 10 * truth)
    seeds = dabs(truth[0], 2)
    seeds[31:34, 34:62] = 2
    lent = np.array([egsis.segment(one, seeds) for one in images])
    assert agreement(egsis.track(images, {0: seeds}), truth, 2) >= agreement(lent, truth, 2) > 0.6


def test_a_dab_finds_a_lost_object_again_and_a_background_dab_ends_one():
    images, truth = film(lambda t: (20, 14 + 3 * t + 60 * (t > 3)), left)
    marks = {0: dabs(truth[0], 2, 3), 6: dabs(truth[6], 2, background=False)}
    marks[8] = dabs(truth[8], 3, background=False) // 3
    truth[8:][truth[8:] == 3] = 0
    objects = egsis.track(images, marks)
    assert min(agreement(objects, truth, label) for label in (2, 3)) > 0.9


def test_dabs_alone_on_an_earlier_frame_are_a_correction():
    marks = {1: dabs(TRUTH[1], 2, 3, background=False), 5: dabs(TRUTH[5], 2)}
    objects = egsis.track(IMAGES, marks)
    assert min(agreement(objects, TRUTH, label) for label in (2, 3)) > 0.9


def test_a_correction_comes_first_and_the_history_leaves_no_trace():
    marks = {(0,): Marked(dabs(TRUTH[0], 2))}
    later = marks | {(5,): Marked(dabs(TRUTH[5], 3, background=False))}
    fresh = labels_of(follower(IMAGES).follow(later))
    assert agreement(fresh, TRUTH, 3) > 0.9
    for reached in (7, None):
        used = follower(IMAGES)
        list(islice(used.follow(marks), reached))
        steps = list(used.follow(later))
        assert (steps[0].place, 3 in steps[0].labels) == ((5,), True)
        np.testing.assert_array_equal(labels_of(steps), fresh)
    assert 3 not in labels_of(used.follow(marks))


@pytest.mark.parametrize(
    ("images", "seeds", "said"),
    [
        (IMAGES, FIRST, "under its index"),
        (IMAGES, {10: FIRST}, "no frame 10"),
        (IMAGES, {0: 0 * FIRST}, "No frame has marks"),
        (IMAGES, {0: FIRST == 1}, "only one class"),
        (IMAGES, {0: FIRST[1:]}, r"63\D+128"),
        (IMAGES, {0: FIRST, 1: FIRST.T}, "different shapes"),
        (np.stack([IMAGES] * 2, 1), {0: FIRST}, r"\(10, 2, 64, 128\).*channel axis to 1"),
        (IMAGES[0], {0: FIRST}, "no time series"),
    ],
)
def test_what_cannot_be_followed_is_named(images, seeds, said):
    with pytest.raises(egsis.InputError, match=said):
        egsis.track(images, seeds)
