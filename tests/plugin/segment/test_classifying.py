"""Teach once, apply to all: a folder of wells, and an image that is too large to take whole."""

import shlex
import sys

import dask.array
import numpy as np
import pytest
import tifffile
from qtpy.QtTest import QTest

import napari_egsis as egsis
from napari_egsis.cli.commands import main
from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.segment import slides
from napari_egsis.plugin.workspace.choosing import on_offer
from napari_egsis.project.classes import Class
from tests.plugin.bench import Bench
from tests.support import disc, iou, save, write_ome_zarr
from tests.wells import well

WELLS = {name: well(n, (96, 112), 4) for n, name in enumerate("abcd")}
SPECK = disc((96, 112), (86, 8), 5)


@pytest.fixture
def folder(tmp_path):
    """Wells c and d have a bright speck, and the nuclei of d are faint."""
    for name, one in WELLS.items():
        image = one.image + np.uint16(120) * SPECK * (name in "cd")
        noise = np.random.default_rng(0).integers(0, 300, image.shape, np.uint16)
        save(tmp_path / "plate" / f"{name}.tif", image + noise * (name == "d"))
    return tmp_path / "plate"


def paint(bench, strokes):
    bench.do(bench.seeds.data_setitem, strokes.nonzero(), strokes[strokes > 0])


@pytest.fixture
def taught(bench, folder):
    bench.open_plate(folder)
    paint(bench, WELLS["a"].seeds)
    return bench


def pause(bench):
    bench.clock.ring()
    bench.clock.settle()


def run_command(monkeypatch, capsys, line):
    monkeypatch.setattr(sys, "argv", shlex.split(line))
    with pytest.raises(SystemExit):
        main()
    return capsys.readouterr().out


def predicting(images, out, *flags):
    """The command `predict` with the classifier and the strokes that 'Apply to all' wrote."""
    words = [out / "results.classifier", images, "-o", out, "--seeds", out / "corrections", *flags]
    return shlex.join(["napari-egsis", "predict", *map(str, words)])


def test_the_next_image_is_segmented_and_only_painted_ones_are_held(taught):
    classifier = egsis.fit([WELLS["a"].image], [WELLS["a"].seeds])
    for name in "cb":
        taught.go_to(name)
    assert np.array_equal(taught.result.data, classifier.predict(WELLS["b"].image))
    assert iou(taught.result.data, WELLS["b"].truth) > 0.85
    assert [a.image.name for a in taught.workspace.project.annotations] == ["a", "b"]
    assert list(on_offer(taught.workspace)) == list("abcd")
    assert [layer.name for layer in taught.viewer.layers] == ["b", "b result", "b seeds"]


def test_a_correction_teaches_the_others_and_undo_takes_that_back(taught, folder):
    save(folder / "d.tif", WELLS["d"].image + np.uint16(120) * SPECK)
    taught.go_to("c")
    assert (taught.result.data[SPECK] == 2).mean() > 0.8
    paint(taught, disc(SPECK.shape, (86, 8), 4).astype(np.uint8))
    taught.go_to("d")
    assert (taught.result.data[SPECK] == 2).mean() < 0.2
    taught.do(taught.controller.undo)
    taught.go_to("d")
    assert (taught.result.data[SPECK] == 2).mean() > 0.8


def test_the_least_certain_come_first_and_a_stroke_does_not_wait_for_them(taught, folder):
    save(folder / "rgb.png", np.dstack([SPECK, ~SPECK, SPECK]).astype(np.uint8))
    taught.open_plate(folder)
    ranking = taught.controller.ranking
    assert ranking.left == 5
    pause(taught)
    members, found = zip(*ranking.ranked(), strict=True)
    assert (members[0].name, members[-1].name, ranking.left) == ("d", "rgb", 0)
    assert "this one has 3" in found[-1].problem
    taught.paint(taught.seeds, np.s_[0, :9], 1)
    assert (ranking.left, ranking.ranked()[0][0].name) == (5, "d")


def test_apply_to_all_gives_what_is_on_screen_and_what_its_command_gives(
    taught, folder, tmp_path, monkeypatch, capsys
):
    job, out = taught.controller.applying, tmp_path / "my results"
    taught.do(taught.tools.edit_class, Class(2, "nucleus", "#ff0000"))
    taught.go_to("b")
    y, x = WELLS["b"].centres[0]
    taught.paint(taught.seeds, np.s_[y, x - 2 : x + 2], 1)
    taught.do(job.apply_to_all, out)
    assert (job.news, taught.problem) == ("4 of 4 results are in 'my results'.", "")
    for name in "ba":
        taught.go_to(name)
        assert np.array_equal(open_source(out / f"{name}.ome.zarr").read(), taught.result.data)
    assert "nucleus" in (out / "report.html").read_text()
    assert job.command == ""
    taught.save(tmp_path / "my.egsis")
    assert "0 written, 4 up to date" in run_command(monkeypatch, capsys, job.command)
    assert "0 written, 4 up to date" in run_command(monkeypatch, capsys, predicting(folder, out))
    taught.do(taught.controller.undo)
    taught.do(job.apply_to_all, out)
    assert [path.name for path in (out / "corrections").iterdir()] == ["a.tif"]


def test_axes_and_a_pixel_size_from_the_dock_reach_the_command(
    bench, tmp_path, monkeypatch, capsys
):
    stack = np.array([[one.image, one.image[::-1]] for one in WELLS.values()]).swapaxes(0, 1)
    tifffile.imwrite(tmp_path / "s.tif", stack[0], imagej=True, metadata={"axes": "ZYX"})
    bench.open(tmp_path / "s.tif")
    bench.choose(job="classify", channel_axis=0)
    bench.do(setattr, bench.viewer.layers[0], "scale", (1, 0.25, 0.25))
    paint(bench, WELLS["a"].seeds)
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    line = predicting(
        tmp_path / "s.tif", tmp_path / "out", "--axes", "CYX", "--spacing", "0.25,0.25"
    )
    assert "0 written, 1 up to date" in run_command(monkeypatch, capsys, line)
    assert np.array_equal(open_source(tmp_path / "out/s.ome.zarr").read(), bench.result.data)


@pytest.mark.parametrize("choice", [{"stack": "each plane"}, {"channel_axis": 0}], ids=str)
def test_the_next_image_is_taken_as_the_first_was(bench, tmp_path, choice):
    (tmp_path / "in").mkdir()
    for name in "ab":
        stack = np.array([WELLS[name].image] * 5)
        tifffile.imwrite(tmp_path / f"in/{name}.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    bench.open_plate(tmp_path / "in")
    bench.choose(**choice)
    paint(bench, np.broadcast_to(WELLS["a"].seeds, bench.seeds.data.shape))
    bench.go_to("b")
    shown = bench.result.data[2] if "stack" in choice else bench.result.data
    assert iou(shown, WELLS["b"].truth) > 0.85
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    assert (open_source(tmp_path / "out/b.ome.zarr").read() == shown).all()


def test_a_pixel_size_from_the_dock_is_that_images_alone(taught, tmp_path):
    taught.do(setattr, taught.viewer.layers["a"], "scale", (0.5, 0.5))
    taught.do(taught.controller.applying.apply_to_all, tmp_path / "out")
    sizes = [open_source(tmp_path / f"out/{n}.ome.zarr").geometry.spacing for n in "ab"]
    assert sizes == [(0.5, 0.5), (1, 1)]


def test_all_includes_open_files_and_pixels_that_their_files_lack(bench, folder, tmp_path):
    bench.do(bench.viewer.open, sorted(folder.iterdir()))
    bench.choose(job="classify")
    bench.go_to("a")
    paint(bench, WELLS["a"].seeds)
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    assert bench.controller.applying.news.startswith("4 of 4")
    bench.do(setattr, bench.viewer.layers["a"], "data", WELLS["a"].image[::-1])
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    assert bench.controller.applying.news.startswith("4 of 4")
    assert np.array_equal(open_source(tmp_path / "out/a.ome.zarr").read(), bench.result.data)


def test_one_plate_teaches_for_another_with_the_same_names(taught, tmp_path):
    for name in "ab":
        save(tmp_path / "second" / f"{name}.tif", WELLS["b"].image)
    taught.open_plate(tmp_path / "second")
    taught.do(taught.controller.applying.apply_to_all, tmp_path / "out")
    assert iou(open_source(tmp_path / "out/a.ome.zarr").read(), WELLS["b"].truth) > 0.85


def test_undoing_a_setting_reaches_an_image_that_joined_later(taught):
    taught.choose(settings=egsis.Settings(reach="image", refine=False))
    taught.go_to("b")
    taught.workspace.project.hold(taught.workspace.present)
    taught.do(taught.controller.undo)
    assert [a.settings.refine for a in taught.workspace.project.annotations] == [True, True]


def test_finding_a_moved_image_finds_its_folder(taught, folder, tmp_path):
    taught.save(tmp_path / "p.egsis")
    moved = folder.rename(tmp_path / "moved")
    again = Bench.opening(tmp_path / "p.egsis")
    again.do(again.storage.locate, moved / "a.tif")
    assert list(on_offer(again.workspace)) == list("abcd")


def test_cancelling_and_refusals_lose_nothing(taught, folder, tmp_path):
    job = taught.controller.applying
    taught.do(job.apply_to_all, folder)
    assert "holds the images" in taught.problem
    assert len(list(folder.iterdir())) == 4
    save(tmp_path / "mine" / "corrections" / "a.tif", WELLS["b"].seeds)
    taught.do(job.apply_to_all, tmp_path / "mine")
    (spared,) = tmp_path.glob("mine/earlier-*/corrections/a.tif")
    assert np.array_equal(open_source(spared).read(), WELLS["b"].seeds)
    job.apply_to_all(tmp_path / "out")
    job.cancel()
    taught.clock.settle()
    assert not list(tmp_path.glob("out/*.zarr"))
    taught.do(taught.controller.keep)
    assert "would clear the strokes" in taught.problem


def test_a_moved_project_reopens_with_its_folder_and_its_classifier(taught, folder, tmp_path):
    taught.go_to("c")
    paint(taught, SPECK.astype(np.uint8))
    shown = taught.result.data.copy()
    taught.save(tmp_path / "p.egsis")
    taught.go_to("b")
    expected = taught.result.data.copy()
    (moved := tmp_path / "moved").mkdir()
    for path in (folder, tmp_path / "p.egsis"):
        path.rename(moved / path.name)
    again = Bench.opening(moved / "p.egsis")
    assert np.array_equal(again.result.data, shown)
    assert not again.workspace.project.unsaved
    again.go_to("b")
    assert np.array_equal(again.result.data, expected)
    (moved / "plate" / "a.tif").unlink()
    assert "The strokes on 'a' teach" in Bench.opening(moved / "p.egsis").status


def test_classes_and_settings_are_shared_in_one_step(taught):
    taught.do(taught.tools.add_class)
    taught.paint(taught.seeds, np.s_[90:, 100:], 3)
    taught.go_to("b")
    taught.paint(taught.seeds, np.s_[0, :9], 1)
    taught.choose(settings=egsis.Settings(reach="image", refine=False))
    taught.do(taught.tools.choose_class, 3)
    taught.do(taught.tools.remove_class)
    first = taught.workspace.project.annotations[0]
    assert (
        first.strokes.read().max(),
        len(taught.workspace.project.classes),
        first.settings.refine,
    ) == (2, 2, False)
    taught.do(taught.controller.undo)
    assert taught.workspace.project.annotations[0].strokes.read().max() == 3
    assert taught.workspace.present.image.name == "b"


def test_a_data_sets_seeds_go_on_teaching(bench, dataset):
    for name in "bc":
        (dataset / "seeds" / f"{name}.png").unlink()
    bench.open_plate(dataset)
    bench.go_to("c")
    assert iou(bench.result.data, bench.viewer.layers["c truth"].data) > 0.9


def test_a_series_is_labelled_as_the_slider_comes_to_each_frame(bench):
    frames = np.array([one.image for one in WELLS.values()])
    bench.start(frames, choices={"job": "classify"}, axis_labels=("t", "y", "x"))
    bench.do(bench.viewer.dims.set_point, 0, 0)
    paint(bench, np.array([WELLS["a"].seeds, *np.zeros_like(frames[1:], np.uint8)]))
    bench.do(bench.viewer.dims.set_point, 0, 2)
    assert bench.result.data.any(axis=(1, 2)).tolist() == [True, False, True, False]
    assert iou(bench.result.data[2], WELLS["c"].truth) > 0.85
    bench.paint(bench.seeds, np.s_[2, 0, :9], 1)
    assert bench.result.data.any(axis=(1, 2)).tolist() == [False, False, True, False]
    bench.do(bench.controller.segment)
    assert bench.result.data.all()


SLIDE = well(0, (256, 640), 40)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(slides, "WHOLE_PIXELS", 2**16)
    monkeypatch.setattr(slides, "_PLANE_SIDES", (192, 256))
    monkeypatch.setattr("napari_egsis.plugin.workspace.choosing._LAZY_PIXELS", 2**16)
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)


def look(bench, left):
    """At 150 columns from there, as the canvas would."""
    image = bench.workspace.axes.layer
    image._data_level, image.corner_pixels = 0, np.array([[20, left], [170, left + 150]])
    camera_of(bench.viewer).center = (0, 0, left + 0.1)
    bench.clock.settle()
    pause(bench)
    return bench.workspace.present.grid.slices


def test_on_a_slide_strokes_go_anywhere_and_the_preview_follows(bench, small_limits, tmp_path):
    bench.open_plate(write_ome_zarr(tmp_path / "s.ome.zarr", SLIDE.image, "yx"))
    assert "Zoom in anywhere" in bench.status
    strokes = (SLIDE.truth * (np.arange(256)[:, None] % 30 == 0)).astype(np.uint8)
    painted = np.zeros_like(strokes)
    for left, label in ((0, 1), (450, 2)):
        window = look(bench, left)
        paint(bench, own := strokes[window] * (strokes[window] == label))
        painted[window] += own
    window = look(bench, 220)
    assert iou(bench.result.data, SLIDE.truth[window]) > 0.8
    assert bench.seeds.data.size <= 2**16
    for left in (100, 0, 330):
        window = look(bench, left)
        assert np.array_equal(bench.seeds.data, painted[window])
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    whole = np.asarray(open_source(tmp_path / "out" / "s.ome.zarr").levels[0])
    assert (whole[window] == bench.result.data).mean() > 0.999
    again = Bench.opening(bench.save(tmp_path / "p.egsis"))
    window = look(again, 0)
    assert np.array_equal(again.seeds.data, painted[window])
    look(bench, 0)
    bench.controller.undo()
    assert camera_of(bench.viewer).center[-1] > 7 + 450 / 2  # In µm, where the stroke was.
    assert "Now choose a class other" in (look(bench, 0) and bench.status)


def test_another_job_gets_the_whole_image_or_spares_the_strokes_it_lacks(bench, small_limits):
    for name, image in (("held", SLIDE.image), ("lazy", dask.array.from_array(SLIDE.image))):
        bench.viewer.add_image(image, name=name)
        bench.clock.settle()
        bench.go_to(name)
        bench.choose(job="classify")
        look(bench, 0)
        bench.paint(bench.seeds, np.s_[0, :9], 1)
        window = look(bench, 450)
        paint(bench, SLIDE.truth[window] * (np.arange(256)[:, None] % 30 == 0))
        bench.choose(job="find")
        assert (bench.seeds.data.shape == SLIDE.image.shape) == (name == "held")
    bench.do(bench.controller.keep)
    assert bench.workspace.present.strokes.cleared_in_window()


def test_the_brush_is_on_the_frame_as_soon_as_the_slider_is(bench, small_limits):
    bench.viewer.add_image(np.array([WELLS["a"].image] * 9), axis_labels=("t", "y", "x"))
    bench.clock.settle()
    bench.choose(job="classify")
    bench.do(bench.viewer.dims.set_point, 0, 7)
    assert bench.workspace.present.grid.window[0] == (7, 8)


def test_a_lazy_array_is_read_only_around_the_view(bench, small_limits, monkeypatch):
    monkeypatch.setattr("napari_egsis.engine.classifier.features.statistics._WINDOWS", 2)
    read = set()

    def block(block_id):
        read.add(block_id)
        return SLIDE.image[:, :256]

    array = dask.array.map_blocks(block, chunks=((256,) * 40,) * 2, dtype=np.uint16)
    bench.viewer.add_image([array, np.zeros((80, 80), np.uint16)], contrast_limits=(0, 400))
    bench.clock.settle()
    bench.choose(job="classify")
    window = look(bench, 0)
    paint(bench, SLIDE.truth[window] * (np.arange(256)[:, None] % 30 == 0))
    assert iou(bench.result.data, SLIDE.truth[window]) > 0.8
    assert len(read) < 50  # Of 1600.


def test_the_job_in_a_real_window(user, answer, folder, tmp_path):
    dock = user.open_dock("Segment")
    answer(folder)
    user.press(dock.images.folder)
    user.tick(dock.segment.jobs.buttons["classify"])
    for y, x in WELLS["a"].centres[:2]:
        user.drag((y, x - 4), (y, x + 4))
    user.key("q")
    user.drag((2, 5), (2, 100))
    panel, layers = dock.results, user.viewer.layers
    QTest.qWait(1200)  # The list is in its final order once the ranking has paused and run.
    user.tick((listed := dock.images.list).by_uncertainty)
    shares = [int(one.remark.split()[-2][:-1]) for one in listed.images if "%" in one.remark]
    assert len(shares) > 1
    assert shares == sorted(shares, reverse=True)
    place = [one.name for one in listed.images].index("b")
    user.click_item(listed.view, listed.view.topLevelItem(place))
    assert iou(layers["b result"].data, WELLS["b"].truth) > 0.8
    answer(tmp_path / "out")
    user.press(panel.apply)
    answer(tmp_path / "my.egsis")
    user.press(dock.foot.save)
    assert panel.command.value.startswith("napari-egsis run ")
    assert np.array_equal(open_source(tmp_path / "out/b.ome.zarr").read(), layers["b result"].data)
    answer(tmp_path / "mine.classifier")
    user.press(panel.classifier)
    assert egsis.read_classifier(tmp_path / "mine.classifier").classes == (1, 2)
