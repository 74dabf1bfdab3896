"""Annotating a folder of photographs: boxes, classes, done marks, and refining."""

import threading

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.jobs import compiling
from napari_egsis.plugin.segment import controller
from napari_egsis.project.storage.files import read_project
from tests.plugin.bench import LEFT, RIGHT, Bench, two_discs
from tests.support import disc, save

BOXES = {"left": (12, 7, 48, 43), "right": (14, 54, 46, 86)}


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def box(bench, which, *, wait=True):
    top, left, bottom, right = BOXES.get(which, which)
    bench.controller.action(bench.tools.use)("box")
    if bench.controller.proofreading.tool:
        draw(bench, (top, left), (bottom, right))
        return
    bench.shapes.add_rectangles([[(top, left), (bottom, right)]])
    (bench.clock.settle if wait else bench.clock.deliver)()


def draw(bench, *pixels, right_button=False):
    bench.do(bench.controller.proofreading.draw, np.transpose(pixels), right_button)


def listed(bench):
    return [(one.name, one.done, one.count) for one in bench.controller.navigation.images()]


@pytest.fixture
def folder(bench, tmp_path):
    for seed, name in enumerate(("apple", "bean", "cherry")):
        save(tmp_path / "in" / f"{name}.tif", two_discs(seed))
    bench.do(bench.tools.open_folder, tmp_path / "in")
    return bench


@pytest.mark.parametrize("job", ["outline", "regions", "find", "classify"])
def test_opening_a_folder_keeps_the_method(bench, tmp_path, job):
    save(tmp_path / "in" / "a.tif", two_discs())
    bench.choose(job=job)
    bench.do(bench.tools.open_folder, tmp_path / "in")
    assert (bench.workspace.present.image.name, bench.workspace.present.job) == ("a", job)


@pytest.mark.parametrize("wait", [True, False])
def test_the_next_box_and_done_keep_each_object_with_its_class(folder, tmp_path, wait):
    box(folder, "left", wait=wait)
    folder.controller.action(folder.tools.add_class)("bean")
    box(folder, "right", wait=wait)
    first = folder.workspace.present.id
    folder.do(folder.controller.navigation.toggle_done)
    assert listed(folder) == [("apple", True, 2), ("bean", False, None), ("cherry", False, None)]
    assert (folder.workspace.present.image.name, folder.tools.tool, folder.tools.label) == (
        "bean",
        "box",
        3,
    )
    saved = read_project(folder.save(tmp_path / "work.egsis"))
    (own,) = (one for one in saved.annotations if one.id == first)
    labels = own.objects.labels.read()
    assert own.done
    assert [row.class_id for row in own.objects.rows.values()] == [2, 3]
    assert min(overlap(labels == 1, LEFT), overlap(labels == 2, RIGHT)) > 0.95


def test_a_box_over_the_last_one_and_an_undo_keep_nothing(folder):
    box(folder, "left")
    box(folder, (11, 6, 49, 44))
    assert not folder.workspace.present.objects
    box(folder, "right")
    assert len(folder.workspace.present.objects.rows) == 1
    for move in (folder.controller.undo, folder.controller.undo, folder.controller.redo):
        folder.do(move)
        assert not folder.workspace.present.objects


def test_done_skips_finished_images_and_can_be_taken_back(folder):
    navigation = folder.controller.navigation
    folder.do(navigation.step, 1)
    for _ in range(3):
        folder.do(navigation.toggle_done)
    assert listed(folder) == [(name, True, 0) for name in ("apple", "bean", "cherry")]
    assert folder.workspace.present.image.name == "apple"
    assert folder.status.startswith("All images are done.")
    folder.do(navigation.toggle_done)
    assert [done for _, done, _ in listed(folder)] == [False, True, True]


def test_the_next_image_waits_for_a_keep(folder):
    box(folder, "left", wait=False)
    folder.controller.action(folder.controller.keep)()
    folder.do(folder.controller.navigation.step, 1)
    assert (listed(folder)[0], folder.problem) == (("apple", False, 1), "")
    assert folder.workspace.present.image.name == "bean"


@pytest.mark.parametrize("job", ["regions", "find", "classify"])
def test_a_box_marks_an_example_in_the_other_methods(folder, job):
    folder.choose(job=job)
    box(folder, "left")
    strokes = folder.workspace.present.strokes.read()
    assert 0.15 * LEFT.sum() < (strokes[LEFT] == 2).sum() == np.count_nonzero(strokes)
    assert folder.tools.tool == "box"
    folder.do(folder.tools.choose_class_at, 0)
    folder.paint(folder.seeds, np.s_[3:7, 5:95], 1)
    folder.paint(folder.seeds, np.s_[10:55, 47:51], 1)
    found = folder.workspace.present.labels() == 2
    assert overlap(found, LEFT if job == "regions" else LEFT | RIGHT) > 0.85


def imported(labels, image=None):
    bench = Bench()
    bench.start(two_discs() if image is None else image)
    bench.do(bench.controller.proofreading.import_from, bench.viewer.add_labels(labels))
    return bench


def test_a_click_sets_the_class_and_the_colors_follow(clock):
    bench = imported(4 * LEFT + 9 * RIGHT)
    own_colors = bench.kept.colormap.map(np.array([4, 9]))
    bench.do(bench.controller.proofreading.use, "set class")
    bench.do(bench.tools.add_class, "bean")
    draw(bench, (30, 70))
    assert bench.class_names() == {4: "object", 9: "bean"}
    colors = [
        "#" + bytes(np.round(255 * bench.kept.colormap.map(n)[:3]).astype(np.uint8)).hex()
        for n in (4, 9)
    ]
    assert colors == [entry.color.lower() for entry in bench.tools.classes[1:]]
    bench.do(bench.controller.display.toggle_colors)
    np.testing.assert_array_equal(bench.kept.colormap.map(np.array([4, 9])), own_colors)
    draw(bench, (2, 2))
    assert "no object here" in bench.problem
    bench.do(bench.controller.undo)
    assert bench.class_names() == {4: "object", 9: "object"}


@pytest.mark.parametrize("volume", [False, True])
def test_refining_moves_one_outline_to_the_images_edge(clock, volume):
    bite, spill = disc((60, 100), (30, 12), 7), disc((60, 100), (16, 25), 6)
    wrong = 4 * ((LEFT & ~bite) | spill) + 9 * RIGHT
    at = (1,) * volume
    stacked = (lambda plane: np.stack([plane] * 3)) if volume else np.copy
    bench = imported(stacked(wrong), stacked(two_discs()))
    bench.do(bench.controller.proofreading.use, "refine")
    draw(bench, (*at, 30, 14))
    assert "Click on the object" in bench.problem
    draw(bench, (*at, 30, 30))
    draw(bench, (*at, 30, 14))
    draw(bench, (*at, 13, 25), right_button=True)
    labels = bench.workspace.present.objects.labels.read()
    assert overlap(wrong == 4, LEFT) < 0.82 < 0.96 < overlap(labels[at] == 4, LEFT)
    draw(bench, *((*at, 30, x) for x in range(30, 70)))
    labels = bench.workspace.present.objects.labels.read()
    np.testing.assert_array_equal(labels[at] == 9, RIGHT)
    assert not volume or (labels[0] == wrong).all()
    for _ in range(3):
        bench.do(bench.controller.undo)
    np.testing.assert_array_equal(bench.kept.data, stacked(wrong))


def test_the_box_waits_until_napari_can_draw_it_without_compiling(folder, monkeypatch):
    compiled, commands = threading.Event(), []
    for module in (compiling, controller):
        monkeypatch.setattr(module, "SHAPES_COMPILED", compiled)
    monkeypatch.setattr(compiling, "_run_python", lambda command, _: commands.append(command))
    folder.controller.get_shapes_ready()
    folder.controller.action(folder.tools.use)("box")
    assert (folder.shapes, folder.seeds.mode) == (None, "pan_zoom")
    assert "ready in a few seconds" in folder.status
    folder.clock.settle()
    assert folder.shapes.mode == "add_rectangle"
    drawn = {}
    exec(commands[0][1], drawn)
    assert drawn["layer"].shape_type == ["polygon", "polygon", "rectangle"]


def test_python_makes_the_same_objects_and_strokes(folder, tmp_path):
    project = egsis.open_project()
    project.open_folder(tmp_path / "in")
    apple, bean = project.objects("apple"), project.objects("bean")
    for which, (top, left, bottom, right) in BOXES.items():
        box(folder, which)
        apple.box((top, left), (bottom, right))
    folder.do(folder.controller.keep)
    apple.keep()
    folder.do(folder.controller.proofreading.use, "refine")
    draw(folder, (30, 13), right_button=True)
    apple.refine(1, [(30, 13)], remove=True)
    assert (apple.labels[30, 13], apple.labels.max()) == (0, 2)
    np.testing.assert_array_equal(apple.labels, folder.kept.data)
    with pytest.raises(egsis.InputError, match="lies in the object 2"):
        apple.refine(1, [(30, 70)])
    folder.go_to("bean")
    folder.choose(job="find")
    bean.choose(job="find")
    box(folder, "left")
    bean.box(BOXES["left"][:2], BOXES["left"][2:])
    np.testing.assert_array_equal(bean.seeds, folder.seeds.data)


def test_the_next_image_is_shown_in_the_same_layers_and_gets_none_of_the_last_ones_work(
    bench, tmp_path
):
    small = np.random.default_rng(0).normal(5000, 9, (30, 40))
    for name, image in (("apple", two_discs()), ("bean", small)):
        save(tmp_path / "in" / f"{name}.tif", image)
    bench.do(bench.tools.open_folder, tmp_path / "in")
    box(bench, "left")
    box(bench, "right")
    before, layers = bench.screen(), list(bench.viewer.layers)
    bench.do(bench.controller.navigation.step, 1)
    assert (list(bench.viewer.layers), list(bench.screen())) == (layers, ["bean"])
    assert 4900 < layers[0].contrast_limits[0] < 5000
    assert bench.workspace.present.is_blank
    bench.paint(bench.seeds, np.s_[3:6, 3:6], 1)
    bench.do(bench.controller.navigation.step, -1)
    assert bench.screen() == before
    bench.do(bench.controller.undo)
    assert (bench.workspace.present.image.name, list(bench.screen())) == ("bean", ["bean"])


def test_only_the_last_images_stay_in_memory_unless_their_files_lack_them(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("napari_egsis.plugin.layers.views.images._BYTES_LEFT", 0)
    folder.viewer.layers["apple"].data[0, 0] = 7
    for _ in range(3):
        folder.paint(folder.seeds, np.s_[3:6, 3:6], 1)
        folder.do(folder.controller.navigation.step, 1)
    folder.do(folder.controller.navigation.step, -1)
    held = [one.image.pixels.levels is not None for one in folder.workspace.project.annotations]
    assert held == [True, False, True]
    folder.go_to("bean")
    np.testing.assert_array_equal(folder.viewer.layers["bean"].data, np.float32(two_discs(1)))


def test_boxes_that_are_drawn_between_two_looks_are_two_objects(folder):
    folder.do(folder.tools.use, "box")
    corners = [np.reshape(own, (2, 2)) for own in BOXES.values()]
    folder.do(folder.shapes.add_rectangles, corners)
    folder.do(folder.controller.keep)
    assert len(folder.workspace.present.objects.rows) == 2


def test_done_holds_if_the_next_image_is_asked_for_during_the_wait(folder):
    box(folder, "left", wait=False)
    navigation = folder.controller.navigation
    for _ in range(2):
        folder.controller.action(navigation.toggle_done)()
    folder.do(navigation.step, 1)
    assert listed(folder)[:2] == [("apple", True, 1), ("bean", False, None)]


def test_a_box_on_a_kept_object_does_not_stop_done(folder):
    box(folder, "left")
    folder.do(folder.controller.keep)
    box(folder, (27, 22, 33, 28))
    folder.do(folder.controller.navigation.toggle_done)
    assert (listed(folder)[0], folder.problem) == (("apple", True, 1), "")


@pytest.mark.parametrize("ending", ["tif", "png"])
def test_the_exported_result_has_kept_and_open_outlines_and_a_class_mask_is_no_objects(
    tmp_path, ending
):
    project = egsis.open_project()
    objects = project.objects(project.add_image(two_discs()))
    for own, label in zip(BOXES.values(), (2, project.add_class("bean")), strict=True):
        objects.box(own[:2], own[2:], label)
    objects.export(tmp_path / f"result.{ending}", mask="result")
    assert (open_source(tmp_path / f"result.{ending}").read() == 1 + LEFT + 2 * RIGHT).mean() > 0.99
    objects.export(path := tmp_path / f"classes.{ending}", mask="classes")
    with pytest.raises(egsis.InputError, match="is a class mask"):
        objects.import_labels(path)


def test_a_kept_outline_has_its_class_color_if_there_are_several_classes(folder):
    box(folder, "left")
    folder.do(folder.controller.keep)
    assert not folder.controller.display.by_class
    folder.do(folder.tools.add_class, "bean")
    assert folder.controller.display.by_class


def test_on_a_wide_image_the_brush_for_dabs_fits_in_a_cell_unless_it_was_chosen(bench):
    bench.start(np.zeros((20, 4000), np.uint8))
    bench.choose(job="find")
    assert bench.tools.brush_size == 10
    bench.do(bench.tools.resize, 25)
    bench.choose(job="classify")
    assert bench.tools.brush_size == 25
