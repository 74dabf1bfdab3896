"""Clicks and boxes with a stand-in for SAM, and the question before a download."""

import threading

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.pretrained import weights
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.errors import InputError
from tests.engine.sam import stand_in
from tests.plugin.bench import LEFT, RIGHT, Bench, two_discs
from tests.support import iou


class Network:
    """Its weights are there unless they are `due`, and its embeddings wait until it is `free`."""

    def __init__(self):
        self.due, self.offline, self.embedded, self.free = False, False, 0, threading.Event()
        self.begun = threading.Event()
        self.free.set()

    def __call__(self, given):
        assert not self.due
        self.embedded += 1
        self.begun.set()
        assert self.free.wait(30)
        return stand_in.StandIn(given)

    def size(self):
        if self.offline:
            raise InputError("The download failed.")
        return 156_000_000

    def download(self, progress):
        progress("Downloading", 0.5)
        self.due = False


@pytest.fixture
def sam(monkeypatch):
    stand_in.install(monkeypatch, network := Network())
    monkeypatch.setattr(Weights, "download_is_due", lambda _: network.due)
    monkeypatch.setattr(Weights, "download_size", lambda _: network.size())
    monkeypatch.setattr(Weights, "download", lambda _, progress: network.download(progress))
    monkeypatch.setattr(Weights, "revision", lambda _: "abc")
    yield network
    network.free.set()


def start(bench, image=None, **options):
    bench.start(two_discs() if image is None else image, **options)
    bench.do(bench.controller.use_sam, True)


def test_clicks_of_two_classes_are_kept_undone_and_reopened(bench, sam, tmp_path):
    start(bench)
    assert (bench.tools.tool, bench.status[:18]) == ("points", "Click on an object")
    bench.do(bench.points.add, [30, 25])
    assert iou(bench.result.data, 1 + LEFT) > 0.97
    bench.do(bench.controller.keep)
    bench.choose(job="regions")
    bench.do(bench.tools.add_class)
    bench.do(bench.points.add, [30, 70])
    bench.do(bench.tools.choose_class, 2)
    bench.do(bench.points.add, [30, 25])
    assert iou(1 + (bench.result.data == 3), 1 + RIGHT) > 0.97
    assert not (bench.result.data[bench.kept.data > 0] > 1).any()
    for move in (bench.controller.undo, bench.controller.redo):
        bench.do(move)
    sam.due = True
    other = Bench.opening(bench.save(tmp_path / "work.egsis"))
    np.testing.assert_array_equal(other.result.data, bench.result.data)
    result = other.workspace.present.result
    assert result.weights == {"prior_model": "facebook/sam2.1-hiera-tiny@abc"}
    assert "156 MB" in other.controller.downloads.lack.text
    bench.start(two_discs(), name="next")
    assert bench.tools.tool == "points"


def test_the_color_engine_answers_until_the_embedding_is_there(bench, clock, sam, meanwhile):
    sam.free.clear()
    start(bench)
    clock.ring()
    clock.settle()
    seen = []
    meanwhile(lambda: seen.append((bench.status, bench.workspace.present.result)), sam.free.set)
    bench.do(bench.points.add, [30, 25])
    ((status, first),), last = seen, bench.workspace.present.result
    assert "from colors alone" in status
    assert (first.partial, first.settings.prior, first.weights) == (True, "none", {})
    assert (last.partial, last.settings.prior, sam.embedded) == (False, "sam2", 1)
    assert "from colors alone" not in bench.status


@pytest.mark.parametrize("event", ["cancel", "close", "other image"])
def test_leaving_during_an_embedding_does_not_pass_the_outline_off(bench, sam, meanwhile, event):
    sam.free.clear()
    start(bench)
    leave = {
        "cancel": bench.controller.cancel,
        "close": bench.controller.close,
        "other image": lambda: bench.workspace.show(None),
    }
    meanwhile(leave[event])
    bench.do(bench.points.add, [30, 25])
    result = bench.workspace.project.annotations[0].result
    assert (result.partial, result.settings.prior, bench.problem) == (True, "none", "")


@pytest.mark.parametrize("options", [{"scale": (4, 1, 1)}, {"axis_labels": ("t", "y", "x")}])
def test_a_click_on_one_slice_or_frame_is_enough(bench, sam, options):
    start(bench, np.array([two_discs(n) for n in range(4)]), **options)
    bench.do(bench.points.add, [2, 30, 25])
    assert iou(bench.result.data, 1 + np.array([LEFT] * 4)) > 0.9


def box(bench, column, *index):
    bench.controller.action(bench.tools.use)("box")
    corners = [(*index, y, column + x) for y, x in ((10, -19), (10, 19), (50, 19), (50, -19))]
    bench.shapes.add(np.array(corners), shape_type="rectangle")


@pytest.mark.parametrize("kind", ["clicks", "boxes", "slices", "frames"])
def test_marking_and_keeping_may_run_ahead_of_the_result(bench, sam, meanwhile, kind):
    stack = {"slices": {"scale": (4, 1, 1)}, "frames": {"axis_labels": ("t", "y", "x")}}.get(kind)
    start(bench, np.array([two_discs(n) for n in range(3)]) if stack else None, **stack or {})
    keep, seen = bench.controller.action(bench.controller.keep), []

    def mark(column):
        if kind == "boxes":
            box(bench, column)
        else:
            bench.points.add([1] * bool(stack) + [30, column])

    def go_on():
        meanwhile()
        keep()
        seen.append(bench.status)
        mark(70)
        keep()
        keep()
        seen.append(bench.status)
        sam.free.set()

    sam.free.clear()
    meanwhile(go_on)
    bench.do(mark, 25)
    assert [status[:19] for status in seen] == ["Keep is waiting for", "2 keeps are waiting"]
    for number, truth in enumerate((LEFT, RIGHT), 1):
        found = bench.kept.data == number
        assert iou(1 + found, 1 + np.broadcast_to(truth, found.shape)) > 0.9
    assert (bench.workspace.present.is_marked, bench.problem) == (False, "")
    bench.do(bench.controller.undo)
    assert (bench.kept.data.max(), bench.workspace.present.is_marked) == (1, True)


def test_a_cancelled_keep_says_that_later_marks_join_its_object(bench, sam, meanwhile):
    sam.free.clear()
    start(bench)
    controller = bench.controller
    click = controller.action(lambda: bench.points.add([30, 70]))
    meanwhile(controller.action(controller.keep), click, controller.action(controller.cancel))
    bench.do(bench.points.add, [30, 25])
    assert "now count as part of it" in bench.problem
    assert (bench.kept, len(bench.points.data)) == (None, 2)


def test_a_click_outside_a_box_is_explained(bench, sam):
    start(bench)
    bench.do(bench.points.add, [30, 25])
    bench.do(box, bench, 70)
    assert "where only the marked pixels count" in bench.status
    bench.do(bench.controller.undo)
    bench.do(box, bench, 25)
    assert "outside" not in bench.status


@pytest.mark.parametrize("with_sam", [False, True])
def test_boxes_on_adjacent_slices_end_the_object_only_without_sam(bench, sam, with_sam):
    bench.start(np.array([two_discs(n) for n in range(4)]), scale=(4, 1, 1))
    bench.do(bench.controller.use_sam, with_sam)
    bench.do(box, bench, 25, 1)
    assert "the object ends at" not in bench.status
    bench.do(box, bench, 25, 2)
    assert (bench.result.data[:, 30, 25] == 2).tolist() == [with_sam, True, True, with_sam]
    assert ("the object ends at" in bench.status) != with_sam


def test_a_download_waits_for_the_user_and_color_answers_meanwhile(bench, clock, sam):
    downloads, sam.due, sam.offline = bench.controller.downloads, True, True
    start(bench)
    bench.mark(25)
    assert downloads.lack.text == "The download failed."
    assert "without SAM" in bench.status
    np.testing.assert_array_equal(bench.result.data, 1 + LEFT)
    sam.offline = False
    bench.do(downloads.accept)
    assert "156 MB" in downloads.lack.text
    downloads.accept()
    bench.do(downloads.cancel)
    assert sam.due
    bench.do(downloads.accept)
    assert not downloads.lack
    assert bench.workspace.present.result.settings.prior == "sam2"


@pytest.mark.parametrize("job", ["outline", "find", "classify"])
def test_without_the_extra_every_job_says_so_and_works(bench, monkeypatch, job):
    monkeypatch.setattr(weights, "extra_is_installed", lambda: False)
    bench.start(two_discs(), choices={"settings": egsis.Settings(features="dinov2"), "job": job})
    bench.mark(25)
    assert "'deep' extra" in bench.controller.downloads.lack.text
    assert bench.result.data[30, 20] == 2
    assert bench.workspace.present.result.settings.features == "color"
    bench.do(bench.controller.decline_download)
    assert not bench.controller.downloads.lack


def test_a_region_of_a_pyramid_is_embedded_before_the_first_click(bench, clock, sam):
    image = np.tile(two_discs(), (2, 2))
    bench.viewer.add_image([image.repeat(2, 0).repeat(2, 1), image], name="image")
    bench.do(setattr, bench.tools, "level", 1)
    bench.do(bench.tools.choose_region, "drawn box")
    bench.viewer.layers["EGSIS region"].add_rectangles([np.array([(121, 201), (239, 399)])])
    bench.do(bench.tools.new_seeds)
    bench.do(bench.controller.use_sam, True)
    clock.ring()
    clock.settle()
    assert sam.begun.wait(30)
    bench.do(bench.points.add, [30, 25])
    assert iou(bench.result.data, 1 + LEFT) > 0.97
    assert sam.embedded == 1


def test_the_mouse_downloads_clicks_and_right_clicks(user, sam):
    sam.due = True
    user.viewer.add_image(two_discs(), name="image")
    dock = user.open_dock("Segment")
    user.viewer.reset_view()
    user.tick(dock.segment.painting.sam)
    assert "156 MB" in dock.download.text.value
    user.press(dock.download.accept)
    assert not dock.download.visible
    user.drag((30, 25))
    user.right_click((30, 70))
    user.drag((35, 25))
    assert [point.label for point in dock.controller.workspace.present.points] == [2, 1, 2]
    assert iou(user.viewer.layers["image result"].data, 1 + LEFT) > 0.97
