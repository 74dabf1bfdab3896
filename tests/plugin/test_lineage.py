"""The Tracks layer and the lineage tree, and their ties to the image and the table."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from napari.layers import Tracks
from scipy import ndimage

from napari_egsis.plugin.lineage.controller import LineageController
from napari_egsis.plugin.lineage.tree import Tree
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.plugin.workspace.importing_objects import object_layers
from napari_egsis.workflows.paths import Paths
from tests.plugin.family import IMAGES, LABELS, LOWER, MOTHER, TIMED, UPPER, imported, other, use


def tracks_in(viewer):
    return [layer for layer in viewer.layers if isinstance(layer, Tracks)]


def divided(bench, labels=LABELS, **options):
    use(imported(bench, labels, **options), "divide", MOTHER, UPPER, LOWER)
    return bench


@pytest.fixture
def lineage(bench):
    return LineageController(bench.viewer, bench.clock)


@pytest.mark.parametrize("depth", [0, 3])
def test_the_tracks_layer_lies_on_the_cells_and_is_on_their_frame(bench, depth):
    labels, images = (np.stack([a] * depth, 1) if depth else a for a in (LABELS, IMAGES))
    imported(
        bench,
        labels,
        images,
        axis_labels=("t", *"zyx"[not depth :]),
        scale=(5, *(2, 0.5, 0.5)[not depth :]),
        translate=(0, *[7] * (labels.ndim - 1)),
        units=("minute", *["um"] * (labels.ndim - 1)),
    )
    (layer,) = tracks_in(bench.viewer)
    assert len(layer.data) == 13
    for number, frame, *place in layer.data:
        np.testing.assert_allclose(place, ndimage.center_of_mass(labels[int(frame)] == number))
    point = layer.data[-1, 1:]
    np.testing.assert_allclose(layer.data_to_world(point), bench.kept.data_to_world(point))
    bench.viewer.dims.set_current_step(0, 3)
    assert layer.current_time == 3


def test_the_tracks_layer_follows_edits_undo_and_the_image(bench):
    (layer,), first = tracks_in(divided(bench).viewer), bench.workspace.present
    assert layer.graph == {3: [2], 4: [2]}
    assert object_layers(bench.workspace) == []
    use(bench, "delete track", other(0))
    assert set(layer.data[:, 0]) == {2, 3, 4}
    for _ in range(2):
        bench.do(bench.controller.undo)
    assert (tracks_in(bench.viewer), len(layer.data), layer.graph) == ([layer], 13, {})
    bench.start(IMAGES[0], name="still")
    assert tracks_in(bench.viewer) == []
    bench.do(go_to, bench.workspace, first.id)
    assert len(tracks_in(bench.viewer)) == 1


def test_a_deleted_tracks_layer_takes_no_work_and_stays_away_until_it_is_wanted(bench):
    bench.do(bench.viewer.layers.remove, *tracks_in(imported(bench).viewer))
    np.testing.assert_array_equal(bench.kept.data, LABELS)
    use(bench, "divide", MOTHER, UPPER, LOWER)
    assert tracks_in(bench.viewer) == []
    bench.do(bench.controller.session.tracks.want, True)
    assert tracks_in(bench.viewer)[0].graph == {3: [2], 4: [2]}
    bench.do(bench.viewer.layers.clear)
    assert len(tracks_in(imported(bench).viewer)) == 1


@pytest.mark.parametrize("factor", [30, 2**28])
def test_the_labels_the_layer_and_the_tree_have_the_same_colors(bench, lineage, factor):
    divided(bench, LABELS.astype(np.uint32) * factor)
    for by, count in (("track", 4), ("family", 2), ("class", 1), ("track", 4)):
        bench.do(lineage.session.coloring.choose, by)
        colors = [bench.kept.get_color(number) for number in lineage.tree.ids]
        assert len(np.unique(colors, axis=0)) == count
        np.testing.assert_allclose(lineage.colors, colors)
        shown = tracks_in(bench.viewer)[0].track_colors
        np.testing.assert_allclose(shown, np.repeat(colors, [2, 3, 3, 5], axis=0))


def test_the_tree_the_image_and_the_table_share_the_selection(bench, lineage):
    table = ObjectsController(bench.viewer, bench.clock)
    divided(bench, scale=(10, 1, 1), units=("minute", "um", "um"))
    tree = lineage.tree
    assert (tree.rows.tolist(), tree.unit, tree.times[-1]) == ([0.5, 0, 1, 2], "min", 40)
    assert tree.at(1, 2, (0.4, 4)) is None
    bench.do(lineage.go_to, tree.at(1.2, 29, (0.4, 4)))
    assert bench.viewer.dims.current_step[0] == 3
    assert table.table.loc[table.selected, ["id", "frame"]].tolist() == [4, 3]
    assert "Track 4: frames 2 to 4, daughter of 2." in lineage.status
    assert sum(layer.name.startswith("selected") for layer in bench.viewer.layers) == 1
    bench.do(table.go_to, 0)
    assert "Track 2: frames 0 to 1, divides into 3 and 4." in lineage.status

    bench.do(table.set_in_sight, False)
    event = SimpleNamespace(type="mouse_release", pos=np.zeros(2), position=(40, *other(4)[1:]))
    for callback in bench.viewer.mouse_drag_callbacks[-2:]:
        bench.do(list, callback(bench.viewer, event))
    assert "Track 5" in lineage.status
    assert "selected in the tree" in bench.viewer.layers
    use(bench, "break", other(3))
    assert "Track 6: frames 3 to 4." in lineage.status
    bench.do(table.set_in_sight, True)
    assert table.table.loc[table.selected, ["id", "frame"]].tolist() == [6, 4]


def test_a_deep_family_is_laid_out_with_a_row_for_each_last_track():
    ids = np.arange(1, 4002)
    frames, mothers = ids // 2, {n: max(n // 2 * 2 - 2, 1) for n in ids[1:].tolist()}
    boxes = np.stack([frames, frames + 1], 1)[:, None]
    tree = Tree.of(Paths(0, ids, frames[:, None], boxes, mothers), 7, [None] * 2001)
    assert sorted(tree.rows[~np.isin(ids, list(mothers.values()))]) == list(range(2001))
    assert (tree.unit, tree.ticks(4).tolist()) == ("frame", [500, 1000, 1500, 2000])


def test_from_clicks_in_the_window_to_the_table_of_tracks(user, answer, tmp_path):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    def click(frame, *place):
        user.viewer.dims.set_current_step(0, frame)
        user.drag(place)

    user.viewer.add_image(IMAGES, **TIMED)
    dock = user.open_dock("Segment")
    dock.controller.proofreading.import_from(user.viewer.add_labels(LABELS))
    user.press(dock.review.tracking.lineage)
    lineage = user.open_dock("Lineage")
    user.key("D", Qt.KeyboardModifier.ShiftModifier)
    click(*other(0))
    user.key(Qt.Key.Key_Escape)
    for pixel in (MOTHER, UPPER, LOWER):
        click(*pixel)
    place = lineage.view.place_of(lineage.controller.tree.paths.nearest(3, 4)).toPoint()
    QTest.mouseClick(lineage.view.viewport(), Qt.MouseButton.LeftButton, pos=place)
    user.wait()
    assert user.viewer.dims.current_step[0] == 4
    assert "Track 3: frames 2 to 4, daughter of 2." in lineage.status.value
    path = answer(tmp_path / "cells.tracks.csv")
    user.press(lineage.export)
    assert pd.read_csv(path)["parent"].tolist() == [0, 2, 2, 0]
