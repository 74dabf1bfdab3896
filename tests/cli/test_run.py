"""`napari-egsis run`: a project's own images with its proofreading, and other images without."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.tables import read_csv
from tests.plugin.crowd import CENTRES, crowd, dabs
from tests.support import save


@pytest.fixture
def project(tmp_path):
    """A plate of three wells. One trains the classifier, and another has lost an object."""
    for number, name in enumerate("abc"):
        save(tmp_path / "plate" / f"{name}.tif", crowd(number))
    project = egsis.open_project()
    project.open_folder(tmp_path / "plate")
    project.objects("a").choose(job="classify", objects=True)
    project.objects("a").paint(dabs())
    (second := project.objects("b")).delete(int(second.labels[CENTRES[2]]))
    project.save(tmp_path / "work.egsis")
    return project


def counts(path):
    return read_csv(path).groupby("image").size().to_dict()


def test_it_writes_the_proofreading_and_resumes(project, run, tmp_path):
    words = (
        "run",
        "work.egsis",
        "-o",
        "out",
        "--format",
        "tif",
        "--table",
        "all.csv",
        "--workers",
        "2",
    )
    assert "17 objects, from 3 of 3 images" in run(*words).out
    assert counts(tmp_path / "all.csv") == {"a": 6, "b": 5, "c": 6}
    np.testing.assert_array_equal(
        open_source(tmp_path / "out/b.tif").read(), project.objects("b").labels
    )
    (tmp_path / "out/c.tif").unlink()
    assert "1 written, 2 up to date" in run(*words[:-2]).out


def test_outlines_are_of_the_results_as_their_files_hold_them(project, run, tmp_path):
    words = "run", "work.egsis", "-o", "out", "--format", "tif", "--outlines"
    assert "Exported 17 objects of 3 images to all.json" in run(*words, "all.json").out
    for name in "bc":
        result = open_source(path := tmp_path / f"out/{name}.tif")
        write_labels(path, result.mapped(lambda ids: np.where(ids == 1, 99, ids)))
    assert run(*words, "masks.png", "--mask", "instances").status == 0
    ids = [open_source(tmp_path / f"masks/{name}.png").read().max() for name in "abc"]
    assert ids == [6, 99, 99]
    assert "the run's own results" in run(*words, "out.tif").err
    sized = "run", "work.egsis", "plate", "-o", "mm", "--spacing", "2,2um", "--unit", "mm"
    assert run(*sized).status == 0
    table = read_csv(tmp_path / "mm/objects.csv")
    np.testing.assert_allclose(table["area"], 4e-6 * table["pixels"])
    other = save(tmp_path / "x.tif", crowd(5))
    run("run", "work.egsis", other, "-o", "new", "--set", "objects", "--outlines", "x.geojson")
    assert len(json.loads((tmp_path / "x.geojson").read_bytes())["features"]) == 6
    assert "one of the images" in run(*words[:2], other, *words[2:], other).err


def test_other_images_get_none_of_the_marks_or_edits(project, run, tmp_path):
    shutil.copytree(tmp_path / "plate", tmp_path / "second")
    assert run("run", "work.egsis", "second", "-o", "out").status == 0
    assert counts(tmp_path / "out/objects.csv") == dict.fromkeys("abc", 6)
    assert not (tmp_path / "out/corrections").exists()
    expected = project.classifier().predict_objects(crowd(1))
    np.testing.assert_array_equal(open_source(tmp_path / "out/b.ome.zarr").read(), expected)


@pytest.mark.parametrize("moved", [False, True])
def test_stored_images_count_once_and_need_no_files(project, run, tmp_path, moved):
    extra = project.objects(project.add_image(crowd(7), name="d: in memory"))
    extra.choose(job="find")
    extra.paint(dabs())
    with pytest.warns(UserWarning, match="Keep the folder, which holds 1 more"):
        project.save(include_images=True)
    if moved:
        shutil.rmtree(tmp_path / "plate")
    outcome = run("run", "work.egsis", "-o", "out")
    assert (outcome.status, "is missing, so only" in " ".join(outcome.err.split())) == (0, moved)
    expected = {"a": 6, "b": 5, "d_ in memory": 6} | ({} if moved else {"c": 6})
    assert counts(tmp_path / "out/objects.csv") == expected


def test_dabs_of_find_analyse_other_images_and_outlines_cannot(run, tmp_path):
    save(tmp_path / "other/x.tif", crowd(3))
    project = egsis.open_project()
    objects = project.objects(project.add_image(crowd()))
    objects.paint(dabs())
    project.save(tmp_path / "work.egsis")
    assert "no classifier for 'objects'" in run("run", "work.egsis", "other", "-o", "out").err
    objects.choose(job="find")
    project.save()
    assert run("run", "work.egsis", "other", "-o", "out").status == 0
    assert counts(tmp_path / "out/objects.csv") == {"x": 6}


def test_a_missing_image_fails_by_name_and_the_others_are_written(project, run, tmp_path):
    (tmp_path / "plate/b.tif").unlink()
    outcome = run("run", "work.egsis", "-o", "out")
    assert (outcome.status, "Failed: b:" in outcome.err) == (1, True)
    assert counts(tmp_path / "out/objects.csv") == {"a": 6, "c": 6}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("-o", "plate"), "holds the images"),
        (("-o", "out.tif"), "is a folder"),
        (("-o", "out", "--set", "foci"), "no set 'foci'"),
        (("-o", "out", "--spacing", "1,1"), "for an INPUT"),
        (("-o", "out", "--table", "a.xlsx"), "must end in .csv"),
        (("-o", "out", "--outlines", "a.xlsx"), "names no format"),
        (("-o", "out", "--outlines", "plate/c.tif"), "one of the project's images"),
        (("-o", "out", "--outlines", "plate.tif"), "one of the project's images"),
        (("-o", "out", "--mask", "classes"), "is for --outlines"),
    ],
)
def test_refusals_write_nothing(project, run, tmp_path, words, cause):
    before = set(tmp_path.rglob("*"))
    outcome = run("run", "work.egsis", *words)
    assert (outcome.status, cause in outcome.err, set(tmp_path.rglob("*"))) == (1, True, before)


def test_a_script_needs_no_napari_or_qt(project, tmp_path):
    script = """
import sys, napari_egsis as egsis
project = egsis.open_project("work.egsis")
objects = project.objects("b")
objects.add((16, 80))
for ending in ("csv", "json", "geojson", "zip", "tif"):
    objects.export(f"b.{ending}")
print(len(project.table()), {"napari", "qtpy", "PyQt6", "PySide6", "magicgui"} & sys.modules.keys())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, len(list(tmp_path.glob("b.*")))) == ("18 set()\n", 5), done.stderr


def test_no_export_or_save_replaces_an_image(project, tmp_path):
    project.add_image(save(tmp_path / "alone.tif", crowd(4)))
    for path in (tmp_path / "plate/a.tif", tmp_path / "plate/c.tif", tmp_path / "alone.tif"):
        before = path.read_bytes()
        for write in (project.objects("a").export, project.save):
            with pytest.raises(egsis.InputError, match="one of the project's images"):
                write(path)
        assert path.read_bytes() == before


def test_an_added_file_has_its_name_in_the_project_in_the_table(project, tmp_path):
    save(tmp_path / "other/a.tif", crowd(3))
    save(tmp_path / "other/b.tif", crowd(4))
    assert project.add_image(tmp_path / "other/a.tif") == "a (2)"
    project.add_image(tmp_path / "other/b.tif", name="extra")
    found = project.table().groupby("image").size().to_dict()
    assert found == {"a": 6, "b": 5, "c": 6, "a (2)": 6, "extra": 6}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda project: project.add_class(5), "must be text"),
        (lambda project: project.rename_class(2, " "), "must be text"),
        (lambda project: project.add_set(5), "must be text"),
        (lambda project: project.add_image(crowd(), name=5), "must be text"),
        (lambda project: project.add_image(np.zeros(5)), "two or more axes"),
        (lambda project: project.add_image([["a", "b"]]), "axes of numbers"),
        (lambda project: project.apply_to_all("out", workers=0), "at least one worker"),
        (lambda project: project.objects("a").delete([True, False]), "not a mask"),
    ],
)
def test_bad_input_leaves_a_project_that_opens_again(project, tmp_path, call, cause):
    with pytest.raises(egsis.InputError, match=cause):
        call(project)
    project.save()
    again = egsis.open_project(tmp_path / "work.egsis")
    assert (again.images, again.classes) == (["a", "b", "c"], {1: "background", 2: "object"})
