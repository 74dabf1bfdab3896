"""A pixel size that is typed or measured reaches the table, the project's file and the folder."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.scale_bar import ScaleBar
from napari_egsis.plugin.workspace.pixel_size import SizeForm, enter_size, is_shared, share_size
from napari_egsis.project.storage.files import read_project
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.workflow import read_image
from tests.plugin.bench import Bench, two_discs


def form(bench):
    return SizeForm.of(bench.workspace.axes)


def enter(bench, **typed):
    own, shared = replace(form(bench), **typed), is_shared(bench.workspace)
    bench.do(lambda: enter_size(bench.workspace, own, shared=shared))


@pytest.fixture
def plate(bench, tmp_path):
    """Of its three images, only 'b' has a pixel size."""
    (folder := tmp_path / "plate").mkdir()
    for seed, name in enumerate("abc"):
        size = {"PhysicalSizeX": 2, "PhysicalSizeY": 2} if name == "b" else {}
        tifffile.imwrite(folder / f"{name}.ome.tif", two_discs(seed), metadata=size)
    bench.do(bench.tools.open_folder, folder)
    return folder


def test_a_typed_size_is_measured_with_and_saved(bench, viewer, tmp_path):
    bench.start(two_discs())
    bench.mark(25)
    bench.do(bench.controller.keep)
    own = viewer.add_labels(np.zeros((60, 100), int))
    other = viewer.add_image(two_discs(), visible=False)
    camera = camera_of(viewer)
    camera.center, camera.zoom = (0, 30, 70), 8
    enter(bench, size="0,25")
    assert (*camera.center[1:], camera.zoom) == pytest.approx((7.5, 17.5, 32))
    assert [x.scale[-1] for x in (bench.seeds, bench.kept, own, other)] == [0.25, 0.25, 0.25, 1]
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    for workspace in (bench.workspace, again.workspace):
        row = Measurement.of(workspace.present, workspace.project.snapshot()).measure().iloc[0]
        assert (row["area"], row["unit"]) == (row["pixels"] / 16, "micrometer")
    enter(again, size="")
    assert advice.about(again.workspace.axes) == ""


def test_slices_and_frames_are_given_and_never_made_up(bench):
    bench.start(np.zeros((2, 3, 8, 9)), axis_labels=(*"tzyx",))
    enter(bench, size="200 x 100", unit="nanometer")
    assert form(bench) == SizeForm("200 × 100", "nanometer", "", "")
    assert "partly assumed" in advice.about(bench.workspace.axes)
    enter(bench, slice_distance="900", frame_interval="1,5", time_unit="minute")
    geometry = bench.workspace.present.image.geometry()
    assert (geometry.pixel_size(), geometry["T"].seconds(1)) == ("900 × 200 × 100 nm", 90)


def test_bad_input_changes_nothing(bench):
    bench.start(two_discs(), scale=(2, 2), units="mm")
    for text in ("0", "-1", "big", "nan", "1e999", "1,2,3", "2 x", "1,000"):
        enter(bench, size=text)
        assert ("1000 or 1" if text == "1,000" else "must be a number above 0") in bench.problem
        assert form(bench) == SizeForm("2", "millimeter")


def test_a_line_along_a_scale_bar(bench, viewer):
    bench.start(two_discs(), scale=(3, 3), translate=(10, 20))
    bar = ScaleBar(bench.workspace)
    bench.do(bar.begin)
    for line, length, problem in (
        (None, "10", "Drag a line"),
        ([(5, 5), (5, 5.1)], "10", "too short"),
        ([(5, 5), (35, 45)], "0", "above 0"),
        (None, "10", ""),
    ):
        assert not form(bench).size
        if line:
            bar.layer.add_lines([line])
        bench.do(lambda length=length: bar.use(length, "millimeter", shared=False))
        assert problem in bench.problem
    assert form(bench) == SizeForm("0.2", "millimeter")
    assert ("scale bar" in viewer.layers, bench.tools.tool) == (False, "brush")


def test_the_truth_stays_on_its_image(bench, viewer):
    bench.do(viewer.open_sample, "napari-egsis", "nuclei")
    bench.choose(live=False)
    enter(bench, size="3")
    assert len(viewer.layers) > 2
    assert {tuple(layer.scale) for layer in viewer.layers} == {(3, 3)}


def test_a_folders_size_reaches_all_its_images_and_can_be_taken_back(bench, plate, tmp_path):
    def sizes(bench):
        return [bench.go_to(name) or form(bench).size for name in "abc"]

    enter(bench, size="0.5")
    bench.go_to("c")
    enter(bench, size="3")
    bench.do(share_size, bench.workspace, True)
    enter(bench, size="4")
    bench.do(bench.tools.open_folder, plate)
    folder = read_project(path := bench.save(tmp_path / "a.egsis")).folder
    assert PixelSize.of(read_image(folder.inputs[1]).geometry()) == PixelSize.checked(4, "um")
    again = Bench.opening(path)
    assert sizes(again) == ["4"] * 3
    again.do(share_size, again.workspace, False)
    assert sizes(again) == ["0.5", "2", "3"]
