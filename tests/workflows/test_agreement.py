"""The window, `napari-egsis run` and Python give the same objects, ids, classes and table."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import napari_egsis as egsis
from napari_egsis.cli.commands import app
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.tables import read_csv
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.project.classes import Class
from tests.plugin.bench import Bench
from tests.plugin.crowd import CENTRES, DISKS, SHAPE, correct, crowd, dabs, ids_at
from tests.support import disc

EDITS = st.lists(
    st.sampled_from(["delete", "merge", "split", "stroke", "box", "rename"]),
    max_size=4,
    unique=True,
)


@pytest.fixture(autouse=True)
def _compiled():
    warm_up()


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def paint(bench, seeds):
    bench.do(bench.tools.use, "brush")
    bench.do(bench.seeds.data_setitem, seeds.nonzero(), seeds[seeds > 0])


def labels_in(path):
    return open_source(path).read()


def edit_in_both(name, bench, project, objects, lead):
    """One edit with the window's tools, and the same from Python. `lead` is the frame, if any."""

    def at(*places):
        return [(*lead, *place) for place in places]

    if name == "delete":
        correct(bench, "delete", *at(CENTRES[2]))
        labels = objects.labels
        frame = labels[lead]
        frame[frame == frame[CENTRES[2]]] = 0
        objects.update(labels) if lead else objects.delete(int(objects.labels[CENTRES[2]]))
    elif name == "merge" and not lead:
        correct(bench, "merge", *at(*CENTRES[3:5]))
        objects.merge({int(objects.labels[place]) for place in CENTRES[3:5]})
    elif name == "split":
        correct(bench, "split", *at((46, 95), (46, 105)))
        objects.split(*at((46, 95), (46, 105)))
    elif name == "stroke":
        stroke = np.zeros(objects.labels.shape, np.uint8)
        stroke[*lead, 60:63, 50:90] = 1
        paint(bench, stroke)
        objects.paint(stroke)
    elif name == "box" and not lead:
        job = bench.workspace.present.job
        bench.choose(job="outline")
        bench.do(bench.tools.use, "box")
        bench.do(bench.shapes.add_rectangles, [np.array([(4, 4), (28, 28)])])
        bench.do(bench.controller.keep)
        bench.choose(job=job)
        objects.choose(job="outline")
        objects.box((4, 4), (28, 28))
        objects.keep()
        objects.choose(job=job)
    elif name == "rename":
        bench.do(bench.tools.edit_class, Class(2, "=cell", "#ff0000"))
        project.rename_class(2, "=cell")
    if lead:  # A shared classifier labels only the frame on screen, until Segment is pressed.
        bench.do(bench.controller.segment)


@settings(max_examples=14, suppress_health_check=list(HealthCheck))
@example(job="classify", frames=0, second_class=True, edits=["box"], stored=True)
@example(job="classify", frames=3, second_class=False, edits=["stroke", "split"], stored=False)
@given(
    job=st.sampled_from(["find", "classify"]),
    frames=st.sampled_from([0, 0, 3]),
    second_class=st.booleans(),
    edits=EDITS,
    stored=st.booleans(),
)
def test_any_project(job, frames, second_class, edits, stored):
    with tempfile.TemporaryDirectory() as name:
        folder, lead = Path(name), (1,) if frames else ()
        image = np.array([crowd(n) for n in range(frames)]) if frames else crowd()
        image += 150 * second_class * DISKS[5]
        seeds = np.zeros(image.shape, np.uint8)
        seeds[lead] = dabs() + 3 * second_class * disc(SHAPE, CENTRES[5], 3)
        axes = {"axes": "TYX"[-image.ndim :], "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tifffile.imwrite(
            path := folder / "a.ome.tif", image, metadata=axes, photometric="minisblack"
        )

        bench, project = Bench(), egsis.open_project()
        bench.open(path)
        bench.choose(job=job)
        bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
        bench.viewer.dims.set_current_step(0, 0)  # Ids follow the frame that is seen first.
        paint(bench, seeds)
        bench.do(bench.controller.segment)
        bench.do(bench.viewer.dims.set_current_step, 0, 1)
        objects = project.objects(project.add_image(path))
        objects.choose(job=job, objects=True)
        objects.paint(seeds)
        for edit in edits:
            edit_in_both(edit, bench, project, objects, lead)
        assert bench.problem == ""
        np.testing.assert_array_equal(objects.labels, bench.kept.data)

        dock = ObjectsController(bench.viewer, bench.clock)
        bench.do(dock.session.exporting.project, folder / "window.csv")
        bench.do(bench.controller.applying.apply_to_all, folder / "applied")
        bench.do(lambda: bench.controller.set_controls(include_images=stored))
        saved = bench.save(folder / "work.egsis")
        project.save_table(folder / "script.csv")
        path.unlink() if stored else None
        command("run", saved, "-o", folder / "run")
        reopened = egsis.open_project(saved)
        reopened.save_table(folder / "reopened.csv")

        for other in ("applied/objects", "run/objects", "script", "reopened"):
            assert (folder / f"{other}.csv").read_text() == (folder / "window.csv").read_text(), (
                other
            )
        for output in ("applied", "run"):
            (result,) = (folder / output).glob("*.zarr")
            np.testing.assert_array_equal(labels_in(result), bench.kept.data)
        own = reopened.objects(reopened.images[0])
        np.testing.assert_array_equal(own.labels, bench.kept.data)
        pd.testing.assert_frame_equal(reopened.table(), own.table(), check_dtype=False)


@pytest.mark.parametrize("axes", ["YX", "TYX", "ZYX"])
def test_an_image_that_was_never_opened_gets_the_ids_that_the_window_would_give(tmp_path, axes):
    (plate := tmp_path / "plate").mkdir()
    seeds = dabs() + 3 * disc(SHAPE, CENTRES[2], 3).astype(np.uint8)
    for n, name in enumerate("ab"):
        image = crowd(n) + 80 * (DISKS[2] | DISKS[3 + n])
        image = image if axes == "YX" else np.array([image, image + 1])
        tifffile.imwrite(plate / f"{name}.ome.tif", image, metadata={"axes": axes})
    project = egsis.open_project()
    project.open_folder(plate)
    first = project.objects(project.images[0])
    first.choose(job="classify", objects=True, stack="volume" if axes == "YX" else "each plane")
    first.paint(seeds if axes == "YX" else np.array([seeds, 0 * seeds]))
    project.save(tmp_path / "work.egsis")
    command("run", tmp_path / "work.egsis", "-o", tmp_path / "out", "--format", "tif")
    second, table = project.objects(project.images[1]), read_csv(tmp_path / "out/objects.csv")
    assert second.table()["class"].nunique() == 2
    np.testing.assert_array_equal(labels_in(next(tmp_path.glob("out/b*.tif"))), second.labels)
    found = table[table["image"] == project.images[1]].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, second.table(), check_dtype=False)


def test_a_box_on_one_slice_is_followed_everywhere():
    z, y, x = np.ogrid[:15, :48, :48]
    ball = (z - 7) ** 2 + ((y - 24) ** 2 + (x - 24) ** 2) / 4 < 30
    image, box = 100 + 80 * ball + np.random.default_rng(0).normal(0, 2, ball.shape), 0 * ball
    box[7, 8:41, 8:41] = 1
    bench, project = Bench(), egsis.open_project()
    bench.start(image)
    bench.do(bench.tools.use, "box")
    corners = np.array([(7, 8, 8), (7, 8, 40), (7, 40, 40), (7, 40, 8)])
    bench.do(lambda: bench.shapes.add(corners, shape_type="rectangle"))
    objects = project.objects(project.add_image(image, axes="ZYX"))
    objects.box((7, 8, 8), (7, 40, 40))
    assert (bench.result.data[[4, 7, 10], 24, 24] == 2).all()
    np.testing.assert_array_equal(egsis.segment_box(image, box), bench.result.data)
    np.testing.assert_array_equal(objects.result, bench.result.data)


def test_dabs_with_an_id_each_are_one_class_unless_they_are_named():
    seeds = (dabs() == 1) + sum(n * disc(SHAPE, at, 3) for n, at in enumerate(CENTRES[:5], 2))
    bench = Bench()
    bench.start(crowd(), seeds.astype(np.uint8), {"job": "find"})
    np.testing.assert_array_equal(bench.kept.data, egsis.segment_objects(crowd(), seeds))
    assert bench.class_names() == dict.fromkeys(range(1, 7), "object")
    assert "all objects are of one class" in bench.status
    bench.do(bench.tools.edit_class, Class(3, "dead", "#ff0000"))
    assert bench.class_names()[ids_at(bench.kept.data)[1]] == "dead"


def test_a_time_lapse_with_two_painted_frames_is_fitted_once(tmp_path):
    image = np.array([crowd(n) for n in range(4)])
    seeds = np.zeros(image.shape, np.uint8)
    seeds[0], seeds[3] = dabs(), np.roll(dabs(), 32, axis=1) + disc(SHAPE, CENTRES[5], 2)
    bench = Bench()
    bench.start(image, seeds, {"job": "find"}, axis_labels=("t", "y", "x"))
    for name, array in (("image", image), ("seeds", seeds)):
        tifffile.imwrite(
            tmp_path / f"{name}.ome.tif", array, metadata={"axes": "TYX"}, photometric="minisblack"
        )
    files = tmp_path / "image.ome.tif", tmp_path / "seeds.ome.tif"
    command("segment", *files, "--objects", "-o", tmp_path / "out.tif")
    np.testing.assert_array_equal(labels_in(tmp_path / "out.tif"), bench.kept.data)
    once = egsis.fit([image[0], image[3]], [seeds[0], seeds[3]]).predict_objects(image[1])
    np.testing.assert_array_equal(bench.kept.data[1] > 0, once > 0)
