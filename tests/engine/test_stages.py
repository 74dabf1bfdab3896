"""For each stage of the default method, a generated scene that goes wrong without it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.seeded import method, picture, prepared, solver
from napari_egsis.engine.seeded.evidence import box
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.features.extractors import EXTRACTORS
from tests.engine.plain_scenes import plain_scene
from tests.support import disc, iou

SHAPE = (200, 200)
Y, X = np.indices(SHAPE)
NO_TRIMAP = "napari_egsis.engine.seeded.trimap.band._MAX_UNKNOWN", 0


def noise(deviation, blur=0):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), blur)
    return deviation * values / values.std()


def strokes(background, foreground):
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[background], seeds[foreground] = 1, 2
    return seeds


@pytest.fixture
def both(monkeypatch):
    """The IoU as shipped, and with a setting, a constant or a function switched off."""

    def run(image, seeds, inside, *patch, settings=None, changes=None, **constants):
        settings = settings or egsis.Settings()
        shipped = iou(egsis.segment(image, seeds, settings=settings), inside + 1)
        changed = replace(prepared.constants_for(settings), **constants)
        monkeypatch.setattr(prepared, "constants_for", lambda _: changed)
        if patch:
            monkeypatch.setattr(*patch)
        settings = replace(settings, **changes or {})
        return shipped, iou(egsis.segment(image, seeds, settings=settings), inside + 1)

    return run


def test_splitting_keeps_a_line_that_is_thinner_than_a_superpixel(both):
    inside = np.zeros((500, 500), bool)
    inside[np.arange(20, 480), np.arange(20, 480)] = True
    seeds = 2 * (inside & (np.abs(np.arange(500) - 250) < 25))
    seeds[10, 100:400] = 1
    image = inside + np.random.default_rng(0).normal(0, 0.09, inside.shape)
    shipped, without = both(image, seeds, inside, picture, "split_mixed", lambda *_: None)
    assert shipped > 0.95 > 0.8 > without


def test_links_carry_a_class_over_a_mosaic(both):
    inside = disc(SHAPE, (100, 100), 60)
    tiles = np.random.default_rng(0).normal(0, 0.3, (2, 40, 40, 3))
    image = tiles[1 * inside, Y // 6, X // 6] + inside[..., None] * [0.6, 0, 0]
    seeds = strokes(np.s_[20:23, 20:180], np.s_[99:102, 85:115])
    shipped, without = both(image, seeds, inside, changes={"neighbors": 0})
    assert shipped > without + 0.1


def test_births_on_the_frame_stop_a_leak_where_no_background_is_painted(both):
    inside = disc(SHAPE, (100, 100), 45)
    image = inside + noise(0.8, 2)
    seeds = strokes(np.s_[30:33, 20:180], np.s_[70:130, 99:102])
    shipped, without = both(image, seeds, inside, border_births=0)
    assert shipped > without + 0.2


def test_births_on_look_alikes_open_a_hole(both):
    inside = disc(SHAPE, (100, 100), 60) & ~disc(SHAPE, (100, 100), 52)
    seeds = strokes(np.s_[5:8, 20:180], inside & (Y < 46))
    shipped, without = both(inside + noise(0.02), seeds, inside, births=0, link_affinity=0)
    assert shipped > 0.95 > 0.5 > without


def test_appearance_claims_what_lies_far_from_its_stroke(both):
    inside = 40 + 10 * np.sin(Y / 20) < X
    seeds = strokes(np.s_[20:180, 10:13], np.s_[20:180, 187:190])
    shipped, without = both(inside + noise(1.0), seeds, inside, likelihood=0, births=0)
    assert shipped > without + 0.03


def test_shortest_paths_favor_the_stroke_that_no_edge_cuts_off(both):
    inside = (np.abs(Y - 100) < 8) & (X > 10) & (X < 190)
    image = 1.0 * (ndimage.binary_dilation(inside, iterations=4) & ~inside) + noise(0.15)
    seeds = strokes(np.s_[60:63, 20:180], np.s_[99:102, 15:40])
    shipped, without = both(image, seeds, inside, nearness=0)
    assert shipped > without + 0.03


def test_the_cut_of_the_graph_holds_back_a_leak_through_a_gap(both):
    inside = disc(SHAPE, (100, 100), 45)
    wall = disc(SHAPE, (100, 100), 48) & ~inside & ~((np.abs(Y - 100) < 20) & (X > 100))
    seeds = strokes(np.s_[30:170, 10:13], np.s_[70:130, 99:102])
    shipped, without = both(wall + noise(0.05), seeds, inside, graph_smoothing=0)
    assert shipped > without + 0.04


def test_pruning_drops_a_look_alike_that_holds_no_stroke(both):
    inside, other = (disc(SHAPE, (100, x), 30) for x in (60, 130))
    seeds = strokes(np.s_[10:13, 20:180], np.s_[99:102, 45:75])
    image = inside + other + noise(0.02)
    shipped, without = both(
        image, seeds, inside, solver, "_drop_unseeded", lambda _, classes, __: classes
    )
    assert shipped > 0.95 > 0.6 > without


def test_the_pixel_cut_smooths_a_noisy_outline(both):
    inside = disc(SHAPE, (100, 100), 30)
    seeds = strokes(np.s_[10:13, 20:180], np.s_[99:102, 85:115])
    shipped, without = both(inside + noise(0.4), seeds, inside, pixel_smoothing=0)
    assert shipped > without + 0.01


def test_a_pixels_own_color_keeps_a_ruffled_outline(both):
    inside = np.hypot(Y - 100, X - 100) < 40 + 6 * np.sin(20 * np.arctan2(Y - 100, X - 100))
    seeds = strokes(np.s_[10:13, 20:180], np.s_[99:102, 80:120])
    image, few = inside + noise(0.35), egsis.Settings(superpixels=300)
    shipped, without = both(image, seeds, inside, settings=few, pixel_likelihood=0)
    assert shipped > without + 0.015


@pytest.mark.parametrize(("inner", "outer"), [(3, 20), (20, 3)])
def test_a_band_tells_where_a_faint_outline_runs(both, inner, outer):
    inside = disc(SHAPE, (100, 100), 55)
    seeds = strokes(~disc(SHAPE, (100, 100), 55 + outer), disc(SHAPE, (100, 100), 55 - inner))
    image = inside + noise(1.2)
    shipped, without = both(image, seeds, inside, *NO_TRIMAP)
    assert shipped > 0.95
    assert shipped > without + 0.03


def test_a_bands_edges_place_an_outline_where_both_sides_have_the_same_colors(both):
    inside = disc(SHAPE, (100, 100), 55)
    seeds = strokes(~disc(SHAPE, (100, 100), 59), disc(SHAPE, (100, 100), 33))
    patches = noise(1, 5)
    image = np.where(inside, patches, patches.T) + noise(0.3)
    shipped, without = both(image, seeds, inside, *NO_TRIMAP)
    assert shipped > without + 0.02


def test_the_first_pass_learns_the_colors_that_no_stroke_shows(both):
    inside = disc(SHAPE, (100, 100), 60)
    seeds = strokes(~disc(SHAPE, (100, 100), 75), np.s_[99:102, 92:108])
    image = inside * (3 - np.hypot(Y - 100, X - 100) / 25) + noise(0.15)
    shipped, without = both(image, seeds, inside, solver, "_needs_first_pass", lambda _: False)
    assert shipped > without + 0.05


def as_firm(*given, corrections, evidence=Strokes.evidence):
    return evidence(*given, corrections=False)


def test_a_correction_acts_nearby(monkeypatch):
    """With no edge to stop it, the dab would claim as much as a stroke does."""
    seeds, image = strokes(np.s_[:, 5:8], np.s_[:, 192:195]), noise(1)
    dabbed = np.where(disc(SHAPE, (100, 50), 2.5), 2, seeds)
    before, after = egsis.segment(image, seeds), egsis.segment(image, dabbed)
    monkeypatch.setattr("napari_egsis.engine.seeded.correction.strokes._SHORT", 0)
    monkeypatch.setattr(Strokes, "evidence", as_firm)
    assert iou(after, (X >= 100) + 1) > iou(egsis.segment(image, dabbed), (X >= 100) + 1) + 0.05
    assert (after == before)[:, :35].all()


def test_in_the_graph_too_a_short_stroke_is_weaker(both, monkeypatch):
    monkeypatch.setattr("napari_egsis.engine.seeded.correction.strokes._SHORT", 0)
    seeds = strokes(np.s_[:, 5:8], np.s_[:, 192:195])
    seeds[disc(SHAPE, (100, 50), 2.5)] = 2
    shipped, without = both(noise(1), seeds, X >= 100, Strokes, "evidence", as_firm)
    assert shipped > without + 0.05


def test_a_dab_still_fills_a_separate_object_of_a_new_color():
    first, second = disc(SHAPE, (60, 50), 30), disc(SHAPE, (130, 130), 45)
    seeds = strokes(np.s_[5:8, 20:180], np.s_[59:62, 25:75])
    seeds[disc(SHAPE, (130, 130), 2.5)] = 2
    labels = egsis.segment(1.0 * first - second + noise(0.03), seeds)
    assert iou(labels, (first | second) + 1) > 0.98


def test_contrast_finds_look_alikes_under_uneven_light(both):
    centres = [(y, x) for y in (40, 100, 160) for x in (25, 75, 125, 175)]
    inside = np.any([disc(SHAPE, centre, 8) for centre in centres], axis=0)
    seeds = strokes(np.s_[70:73, 10:190], inside & (X < 50) & (Y % 60 == 40))
    patch = "napari_egsis.engine.seeded.rag.local_contrast", lambda p: 0 * p.superpixels.means
    everywhere = egsis.Settings(reach="image")
    shipped, without = both(
        inside + X / 60 + noise(0.05), seeds, inside, *patch, settings=everywhere
    )
    assert shipped > 0.95 > 0.8 > without


@pytest.mark.parametrize("features", ["gabor", "comatrix"])
def test_a_descriptor_tells_apart_textures_of_the_same_colors(features, monkeypatch):
    inside = disc(SHAPE, (100, 90), 60)
    image = np.where(inside, X, Y) // 2 % 2 + noise(0.1)
    seeds = strokes(np.s_[20:180, 180:183], np.s_[99:102, 50:130])
    settings = egsis.Settings(features=features, superpixels=400)
    shipped = iou(egsis.segment(image, seeds, settings=settings), inside + 1)
    monkeypatch.setitem(EXTRACTORS, features, lambda p, *_: 0 * p.superpixels.means)
    assert shipped > iou(egsis.segment(image, seeds, settings=settings), inside + 1) + 0.1


def in_box(image, inside):
    drawn = (np.abs(Y - 100) < 70) & (np.abs(X - 100) < 70)
    return iou(egsis.segment_box(image, drawn), inside + 1)


def test_a_boxs_zones_keep_a_part_that_has_the_color_of_the_ground_opposite(monkeypatch):
    inside = disc(SHAPE, (100, 100), 55)
    image = np.where(inside, 1 + (Y >= 80), Y > 160) + noise(0.2, 2)
    assert in_box(image, inside) > 0.95
    monkeypatch.setattr(box, "_MAX_GAP", 1)  # Reaching for the sides would find the part too.
    assert in_box(image, inside) > 0.95
    monkeypatch.setattr(box, "_zones", lambda centres, _: np.ones((1, len(centres))))
    assert in_box(image, inside) < 0.8


def test_the_second_prior_of_a_box_gives_up_the_clutter_in_a_bowl(monkeypatch):
    radius = np.hypot(Y - 100, X - 100)
    inside = (radius > 40) & (radius < 62) & (Y > 70)
    scene = 0.1 * np.exp(-((radius / 40) ** 2))[..., None] + inside[..., None] * [0.8, 0, 0]
    tiles = np.random.default_rng(0).normal(0, 0.15, (10, 34, 34, 3))
    images = scene + tiles[:, Y // 6, X // 6]
    shipped = np.mean([in_box(image, inside) for image in images])
    monkeypatch.setattr(box, "_PRIOR_ROUND", None)
    assert shipped > np.mean([in_box(image, inside) for image in images]) + 0.05


def test_a_faint_object_in_a_box_is_not_smoothed_down_to_a_speck():
    inside = disc(SHAPE, (80, 90), 19)
    for grain in np.random.default_rng(3).normal(0, 0.6, (12, *SHAPE)):
        assert in_box(inside + grain, inside) > 0.8


def test_an_unseen_color_goes_to_the_class_that_is_most_like_it():
    image, seeds, truth = plain_scene("vessel", (512, 512), 818)
    assert iou(egsis.segment(image, seeds), truth) > 0.95


def test_further_evidence_reaches_the_vertices_and_the_pixels(monkeypatch):
    """A flat image, on which only the added log-odds can put the outline at x = 141."""
    gather, side = method.DefaultMethod.gather, np.where(X >= 141, 9.0, -9.0).ravel()

    def more(self, strokes, box, rag, local):
        mean = np.bincount(rag.view.vertices(SHAPE).ravel(), side) / rag.sizes
        at_pixels = (lambda pixels, classes: side[pixels] * classes,)
        added = Evidence(np.zeros((2, len(rag))), np.array([0 * mean, mean]), at_pixels)
        return gather(self, strokes, box, rag, local) + added

    monkeypatch.setattr(method.DefaultMethod, "gather", more)
    labels = egsis.segment(np.zeros(SHAPE), strokes(np.s_[:, 5:8], np.s_[:, 192:195]))
    np.testing.assert_array_equal(labels, (X >= 141) + 1)
