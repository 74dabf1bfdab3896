"""Whose layers are whose, and what happens when the user adds, deletes or splits one."""

from copy import deepcopy

import numpy as np
import pytest
from napari.layers.utils.stack_utils import split_rgb, stack_to_images

from napari_egsis.plugin.workspace.choosing import channels_on_offer, on_offer
from napari_egsis.plugin.workspace.importing import import_seeds, import_trimap
from napari_egsis.project.document import Document
from tests.plugin.bench import LEFT, RIGHT, Bench, two_discs
from tests.support import as_trimap, ball_scene, iou, save


@pytest.mark.parametrize("dock_first", [True, False])
def test_the_users_labels_are_never_taken_recolored_or_erased(viewer, clock, dock_first):
    bench = Bench(viewer, clock) if dock_first else None
    viewer.add_image(two_discs())
    theirs = viewer.add_labels(instances := LEFT + 2 * RIGHT.astype(np.uint8), name="theirs")
    colors, bench = theirs.colormap, bench or Bench(viewer, clock)
    bench.do(theirs.paint, (5, 5), 7)
    instances = instances.copy()
    for action in (bench.controller.segment, bench.controller.keep):
        bench.do(action)
    assert not bench.seeds.data.any()
    bench.mark(25)
    for action in (bench.controller.keep, bench.controller.undo, bench.workspace.remove):
        bench.do(action)
    np.testing.assert_array_equal(viewer.layers["theirs"].data, instances)
    assert (theirs.colormap, theirs.metadata, theirs.visible) == (colors, {}, True)


def test_seeds_from_a_layer_or_an_array_are_copied(viewer, bench, scene):
    bench.start(scene.image)
    mine = viewer.add_labels(ids := np.array([0, 5, 70000])[scene.seeds])
    bench.do(import_seeds, bench.workspace, mine)
    assert iou(bench.result.data // 35000, scene.truth) > 0.98
    assert [entry.id for entry in bench.tools.classes] == [1, 2, 5, 70000]
    bench.do(bench.controller.keep)
    bench.do(setattr, bench.seeds, "data", given := scene.seeds.copy())
    bench.do(bench.controller.undo)
    assert ids.max() == 70000
    np.testing.assert_array_equal(given, scene.seeds)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.transpose, "'mine' is (80, 60), but that of the image 'image' is (60, 80)"),
        (lambda seeds: -seeds.astype(int), "Paint 1 on the background"),
        (as_trimap, "From trimap"),
    ],
)
def test_bad_seeds_get_a_message_and_change_nothing(viewer, bench, scene, spoil, message):
    bench.start(scene.image, scene.seeds)
    mine = viewer.add_labels(spoil(scene.seeds), name="mine")
    before = bench.screen()
    bench.do(import_seeds, bench.workspace, mine)
    assert message in bench.problem
    assert bench.screen() == before


def test_data_of_another_shape_is_refused(bench, clock, scene):
    bench.start(scene.image, scene.seeds).data = scene.seeds.T
    clock.settle()
    assert "(80, 60)" in bench.problem
    np.testing.assert_array_equal(bench.seeds.data, scene.seeds)


def test_an_open_trimap_becomes_seeds(viewer, bench, scene):
    bench.start(scene.image)
    bench.do(import_trimap, bench.workspace, viewer.layers["image"])
    assert "'image' is not a trimap" in bench.problem
    bench.do(import_trimap, bench.workspace, viewer.add_image(as_trimap(scene.seeds)))
    assert iou(bench.result.data, scene.truth) > 0.98
    assert viewer.layers["image"].visible


def test_a_file_is_gone_to_and_a_trimap_leads_back(viewer, bench, scene, tmp_path):
    bench.open(save(tmp_path / "a.png", scene.image))
    bench.do(bench.seeds.paint, (5, 5), 1)
    bench.do(lambda: viewer.open(save(tmp_path / "b.png", as_trimap(scene.seeds)), plugin="napari"))
    assert bench.seeds.name == "b seeds"
    bench.do(import_trimap, bench.workspace, viewer.layers["b"])
    assert iou(viewer.layers["a result"].data, scene.truth) > 0.98


def test_a_layer_that_covers_the_image_is_named_and_hidden_for_painting(viewer, bench, scene):
    bench.start(scene.image, scene.seeds)
    bench.do(lambda: viewer.add_image(scene.image // 2, name="dim"))
    assert "'dim' covers this image" in bench.status
    bench.do(bench.tools.use, "brush")
    assert list(bench.screen()) == ["image", "image result", "image seeds"]


def test_a_volume_opens_on_its_middle_slice_and_a_new_project_on_the_defaults(viewer, bench, scene):
    bench.start(scene.image, scene.seeds)
    bench.do(viewer.open_sample, "napari-egsis", "volume")
    assert bench.seeds.data[viewer.dims.current_step[0]].any()
    bench.do(bench.storage.use, Document())
    assert (bench.workspace.choices.job, len(bench.tools.classes)) == ("outline", 2)


def test_a_trimaps_box_goes_with_its_seeds(viewer, bench, scene):
    bench.start(scene.image)
    box = np.pad(np.full((48, 48), 128, np.uint8), [(6, 6), (8, 24)])
    bench.do(import_trimap, bench.workspace, viewer.add_labels(box))
    assert iou(bench.result.data, scene.truth) > 0.95
    bench.do(viewer.layers.remove, bench.seeds)
    bench.do(bench.tools.use, "brush")
    bench.do(bench.seeds.paint, (5, 5), 1)
    assert not bench.result.data.any()


def test_a_moved_layer_snaps_back_and_a_shared_array_is_left(viewer, bench, scene):
    seeds = bench.start(scene.image, scene.seeds)
    bench.do(setattr, seeds, "translate", (0, 45))
    assert seeds.translate.tolist() == [0, 0]
    mine = viewer.add_labels(bench.result.data[:50])
    bench.do(bench.controller.keep)
    assert iou(mine.data, scene.truth[:50]) > 0.98


@pytest.mark.parametrize("classes", [[1, 0], ["cell", "background"], [1, 2.5]])
def test_points_whose_classes_are_no_ids_are_refused(viewer, bench, scene, classes):
    bench.start(scene.image)
    points = viewer.add_points([(30, 30), (5, 70)], features={"class": classes})
    bench.do(import_seeds, bench.workspace, points)
    assert ("whole numbers" in bench.problem, bench.points) == (True, None)


def test_each_image_has_its_own_work(bench):
    screens = {}
    for name, column in (("one", 25), ("two", 70)):
        bench.start(two_discs(column), name=name)
        bench.mark(column)
        screens[name] = bench.screen()
        assert list(screens[name]) == [name, f"{name} result", f"{name} seeds"]
    for name in screens:
        bench.go_to(name)
        assert bench.screen() == screens[name]
    bench.go_to("one")
    bench.do(bench.controller.undo)
    assert "two seeds" in bench.screen()


@pytest.mark.parametrize("role", ["seeds", "result", "kept"])
def test_deleting_a_layer_is_a_step(viewer, bench, role):
    bench.start(two_discs())
    bench.mark(25)
    bench.do(bench.controller.keep)
    bench.mark(70)
    bench.paint(bench.result, (1, 1), 2)
    before = bench.screen()
    bench.do(viewer.layers.remove, getattr(bench, role))
    assert bench.screen() != before
    bench.do(bench.controller.undo)
    assert bench.screen() == before


@pytest.mark.parametrize("event", ["cleared", "image removed", "other shape"])
def test_work_outlasts_its_images_layer(viewer, bench, event):
    bench.start(two_discs())
    bench.mark(25)
    before = bench.screen()
    if event == "other shape":
        bench.do(setattr, viewer.layers["image"], "data", np.ones((9, 9)))
        assert "image result" not in viewer.layers
    bench.do(viewer.layers.clear if event != "image removed" else lambda: viewer.layers.pop(0))
    assert (len(viewer.layers), "still in the project" in bench.status) == (0, True)
    bench.go_to("image")
    assert bench.screen() == before


def test_a_duplicate_is_the_users_own(viewer, bench):
    bench.start(two_discs())
    bench.mark(25)
    for layer in (bench.seeds, bench.result):
        data, options, _ = layer.as_layer_data_tuple()
        viewer.add_labels(data.copy(), **deepcopy(options) | {"name": f"copy of {layer.name}"})
    bench.do(bench.controller.keep)
    assert [viewer.layers[f"copy of image {n}"].data.max() for n in ("seeds", "result")] == [2, 2]
    assert len(bench.workspace.project.annotations) == 1


@pytest.mark.parametrize("axis", ["rgb", 0, 1])
def test_splitting_the_channels_leaves_the_work_and_its_result(viewer, bench, scene, axis):
    image, strokes, _ = ball_scene()
    if axis == "rgb":
        bench.start(scene.image, scene.seeds)
    else:
        strokes = strokes[:, None] if axis else strokes
        bench.start(np.stack([0 * image, image], axis), strokes, {"channel_axis": axis})
    before, whole = bench.result.data.squeeze(), viewer.layers["image"]
    parts = split_rgb(whole) if axis == "rgb" else stack_to_images(whole, axis)
    viewer.layers.remove(whole)
    viewer.layers.extend(parts)
    bench.do(bench.controller.segment)
    np.testing.assert_array_equal(bench.result.data, before)
    assert len(bench.workspace.present.images) == len(parts)


def test_a_file_that_was_opened_can_be_a_channel_of_another(bench, scene, tmp_path):
    for name, pixels in (("signal", scene.image[..., 0]), ("flat", 0 * scene.seeds)):
        bench.open(save(tmp_path / f"{name}.png", pixels))
    bench.do(setattr, bench.seeds, "data", scene.seeds)
    bench.choose(channels=channels_on_offer(bench.workspace))
    assert iou(bench.result.data, scene.truth) > 0.98


def test_strokes_land_under_the_pointer_after_a_change_of_scale(viewer, bench, scene):
    seeds, image = bench.start(scene.image), viewer.layers["image"]
    bench.do(setattr, image, "scale", (0.5, 0.5))
    for place, label in (((30, 30), 2), ((10, 70), 1), ((50, 70), 1)):
        bench.do(seeds.paint, seeds.world_to_data(image.data_to_world(place)), label)
    assert iou(bench.result.data, scene.truth) > 0.95


def test_strokes_outlast_a_change_of_channel_axis(bench, scene):
    channels = np.moveaxis(scene.image, -1, 0)
    bench.start(channels, scene.seeds * np.array([0, 1, 0], np.uint8)[:, None, None], rgb=False)
    before = bench.screen()
    bench.choose(channel_axis=0)
    np.testing.assert_array_equal(bench.seeds.data, scene.seeds)
    assert iou(bench.result.data, scene.truth) > 0.98
    bench.do(bench.controller.undo)
    assert bench.screen() == before


def test_files_that_were_opened_before_the_dock_all_join_the_project(
    viewer, clock, scene, tmp_path
):
    for name in ("photograph", "nuclei"):
        viewer.open_sample("napari-egsis", name)
    viewer.layers["coffee seeds"].paint((5, 5), 2)
    bench = Bench(viewer, clock)
    bench.open(save(tmp_path / "a.png", scene.image))
    assert list(on_offer(bench.workspace)) == ["coffee", "nuclei", "a"]
    assert [layer.name for layer in viewer.layers] == ["a", "a seeds"]
    bench.go_to("coffee")
    assert (bench.seeds.data[5, 5], bench.workspace.present.job) == (2, "outline")
