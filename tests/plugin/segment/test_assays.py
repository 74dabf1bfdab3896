"""Related sets, phenotypes, thresholds and the gallery in the window."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from skimage.segmentation import expand_labels

import napari_egsis as egsis
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.conditions import Range
from napari_egsis.plugin.gallery.controller import GalleryController
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.segment import slides
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.project.marks import class_counts
from napari_egsis.project.options import ANY_CLASS, Ratio, SetOptions
from napari_egsis.workflows import runner
from tests import compartments as made
from tests.compartments import CENTRES, FOCI, PLACES
from tests.plugin.bench import Bench
from tests.plugin.crowd import correct
from tests.workflows.test_agreement import command, paint
from tests.workflows.test_assays import MIXED, in_order


@pytest.fixture
def plate(tmp_path):
    warm_up()
    made.write(tmp_path / "plate/B02_s1.ome.tif", MIXED)
    made.write(tmp_path / "plate/B03_s1.ome.tif", 0.5, FOCI[::-1], 1)
    return tmp_path / "plate"


@pytest.fixture
def bench(plate):
    own = Bench()
    own.open_plate(plate)
    own.do(own.workspace.choose, "objects", lambda a: replace(a, as_objects=True))
    own.choose(settings=egsis.Settings(channels="dna", reach="image"))
    paint(own, made.nucleus_dabs())
    return own


def add_foci(bench):
    bench.do(bench.controller.add_set, "foci", "spots", SetOptions("objects", ANY_CLASS))
    paint(bench, made.focus_dabs(3))


def test_the_table_follows_all_related_sets_and_run_gives_the_same(bench, tmp_path):
    add_foci(bench)
    assert len(bench.workspace.present.objects.labels.ids) == FOCI.sum()
    bench.do(bench.workspace.choose_set, "objects")
    bench.do(
        bench.controller.add_set,
        "rings",
        "grow",
        SetOptions("objects", without="objects", distance=5),
    )
    bench.do(bench.workspace.choose_set, "objects")
    table = ObjectsController(bench.viewer, bench.clock)
    bench.clock.settle()
    bench.do(table.add_ratio, Ratio("nc", "intensity_mean_protein", "rings_intensity_mean_protein"))
    bench.do(table.set_filter, "nc", Range(1))
    bench.do(table.make_class, "nc", "nuclear")
    assert not table.listing.filters
    assert in_order(table.table, "B02_s1")["class"].eq("nuclear").tolist() == (MIXED > 1).tolist()
    assert class_counts(bench.workspace.present) == {2: 5, 5: 4}
    shown = [table.table]
    bench.go_to("B03_s1")
    assert in_order(table.table, "B03_s1")["foci_count"].tolist() == FOCI[::-1].tolist()
    bench.save(tmp_path / "work.egsis")
    command("run", tmp_path / "work.egsis", "-o", tmp_path / "out", "--format", "tif")
    both = pd.concat([*shown, table.table], ignore_index=True)
    pd.testing.assert_frame_equal(both, read_csv(tmp_path / "out/objects.csv"), check_dtype=False)
    bench.go_to("B02_s1")
    bench.do(table.removable()["nuclear: nc ≥ 1"])
    assert class_counts(bench.workspace.present) == {2: 9}


def test_browsing_in_a_grown_set_makes_its_nuclei_and_leaves_nothing_behind(bench):
    bench.do(bench.controller.add_set, "cells", "grow", SetOptions("objects", distance=5))
    bench.go_to("B03_s1")
    assert len(bench.workspace.present.objects.labels.ids) == 9
    assert not bench.caveats()
    bench.go_to("B02_s1")
    assert {one.image.name for one in bench.workspace.project.annotations} == {"B02_s1"}


def test_on_a_slide_the_parents_follow_the_window_of_their_children(bench, monkeypatch):
    for module in (slides, runner):
        monkeypatch.setattr(module, "WHOLE_PIXELS", 120**2)
    monkeypatch.setattr(slides, "_PLANE_SIDES", (100, 100))
    bench.do(bench.controller.add_set, "cells", "grow", SetOptions("objects", distance=5))
    present = bench.workspace.present
    assert present.is_region
    nuclei = bench.workspace.project.snapshot().beside(present, "objects")
    assert nuclei.grid.covers(present.grid)
    labels = nuclei.objects.labels.read(present.grid.labels_window)
    assert labels.any()
    assert np.array_equal(present.objects.labels.read() * (labels > 0), labels)
    assert (present.objects.labels.read() > 0).sum() > 1.5 * (labels > 0).sum()


def test_a_click_classifies_the_others_and_the_gallery_corrects_them(bench):
    gallery = GalleryController(bench.viewer, bench.clock)
    bench.do(partial(gallery.set_options, phenotypes=True))
    bench.do(bench.tools.add_class, "nuclear")
    correct(bench, "set class", PLACES[0], PLACES[4])
    assert "at least two classes" in gallery.status
    bench.do(bench.tools.choose_class, 2)
    correct(bench, "set class", PLACES[1], PLACES[3])
    ids = bench.kept.data[CENTRES]
    shelves = {one.entry.name: [card.id for card in one.cards] for one in gallery.shelves}
    assert sorted(shelves["nuclear"]) == sorted(ids[MIXED > 1])
    for shelf in gallery.shelves:
        shares = [card.probability for card in shelf.cards]
        assert shares == sorted(shares)
        assert shelf.cards[-1].is_example
    bench.do(gallery.set_class, shelves["nuclear"][0], 2)
    assert bench.workspace.present.objects.shown_classes[shelves["nuclear"][0]] == 2
    bench.do(bench.controller.undo)
    assert class_counts(bench.workspace.present) == {2: 5, 3: 4}
    bench.go_to("B03_s1")
    assert [(one.entry.name, one.total) for one in gallery.shelves] == [("object", 9)]


def test_with_the_mouse(plate, user):
    dock = user.open_dock("Segment")
    with patch.object(dialogs, "ask_for_folder", return_value=plate):
        user.press(dock.images.folder)
    dock.controller.action(dock.controller.proofreading.import_from)(
        user.viewer.add_labels(made.NUCLEI, scale=(0.5, 0.5), units=("um", "um"))
    )
    user.tick(dock.review.phenotypes)
    gallery = user.open_dock("Gallery")
    user.click_item(gallery.strips[0], gallery.strips[0].item(0))
    gallery.menu.actions()[0].trigger()
    gallery.menu.close()
    user.wait()
    assert dock.controller.workspace.present.objects.examples == {1: 2}
    assert gallery.strips[0].item(8).text() == "✓"
    (menu := dock.segment.jobs.sets.native.menu()).aboutToShow.emit()
    with patch.object(dialogs, "ask_for_text", return_value="rings"):
        next(one for one in menu.actions() if one.text().startswith("Grow rings")).trigger()
    user.press(dock.head.steps["Segment"])
    dock.segment.relating.distance.value = 2
    user.wait()
    rings = dock.controller.workspace.present.objects.labels.read()
    assert np.array_equal(rings, expand_labels(made.NUCLEI, 2) * (made.NUCLEI == 0))
    dock.controller.action(dock.controller.add_set)("regions")
    user.press(dock.review.tools["draw"])
    user.drag((2, 2), (2, 55), (27, 55), (27, 2))
    region = dock.controller.workspace.present.objects.labels.read()
    assert (region[CENTRES] > 0).tolist() == [True, True] + [False] * 7


def test_the_menu_of_sets_goes_between_a_classifier_and_regions_on_a_coarser_level():
    image, bench = made.field()[0], Bench()
    bench.start([image, image[::2, ::2]], made.nucleus_dabs(), {"job": "classify"}, multiscale=True)
    nuclei = bench.workspace.present.id
    bench.do(bench.controller.add_set, "regions")
    bench.choose(job="outline")
    bench.tools.level = 1
    bench.do(bench.tools.new_seeds)
    correct(bench, "draw", [(0, 0), (0, 27), (55, 27), (55, 0)])
    regions = bench.workspace.present.id
    for name, wanted in (("objects", nuclei), ("regions", regions)):
        bench.do(bench.workspace.choose_set, name)
        assert bench.workspace.present.id == wanted
