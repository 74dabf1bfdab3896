"""`predict --objects` and `--table` on small files."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr

from napari_egsis.io.formats.endings import open_source, write_labels
from tests.cli.test_classifying import WELLS, labels, plate, save_ome  # noqa: F401
from tests.support import link, save, write_ome_zarr

pytestmark = pytest.mark.usefixtures("plate")
COMMAND = ("predict", "c", "plate", "-o", "out", "--table", "t.csv")


def rows(path="t.csv"):
    return pd.read_csv(path, dtype={"image": str})


def test_one_table_covers_the_plate_in_the_classifiers_unit(run, tmp_path):
    save_ome(tmp_path / "plate/images/=nm.ome.tif", WELLS[1].image, "YX", 500, "nm")
    save_ome(tmp_path / "plate/images/empty.ome.tif", WELLS[1].image * 0 + 200, "YX", 0.5)
    (tmp_path / "plate/images/broken.png").write_text("")
    outcome = run(*COMMAND, "--report", "r.html")
    assert (outcome.status, "Wrote t.csv: 16 objects, from 5 of 6" in outcome.out) == (1, True)
    table = rows()
    assert table.groupby("image").size().to_dict() == dict.fromkeys(["0", "1", "2", "'=nm"], 4)
    assert set(zip(table["unit"], table["class"], strict=True)) == {("micrometer", "class 2")}
    result, own = open_source("out/1.ome.zarr"), table[table["image"] == "1"]
    assert (result.record["role"], result.geometry.pixel_size()) == ("objects", "0.5 × 0.5 µm")
    assert own["area"].tolist() == (np.bincount(result.read().ravel())[1:] / 4).tolist()
    assert own["area"].tolist() == table[table["image"] == "'=nm"]["area"].tolist()
    page = (tmp_path / "r.html").read_text()
    assert "They have 16 objects" in page
    assert re.findall("<figcaption>(.*)</figcaption>", page)[0].startswith("<b>empty</b> · 0 obj")


def test_a_second_run_measures_the_results_as_they_are_now(run, tmp_path):
    run(*COMMAND)
    first = rows()
    stored = zarr.open_array(tmp_path / "out/1.ome.zarr/0", mode="r+")
    stored[...] = np.where(stored[...] == 2, 0, stored[...])
    saved = open_source("out/2.ome.zarr")
    merged = np.where(saved.read() > 2, 70000, saved.read())
    write_labels("out/2.ome.zarr", replace(saved, levels=(merged,), record={"role": "kept"}))
    assert "0 written, 1 up to date" in run(*COMMAND, "--report", "r.html").out
    ids = rows().groupby("image")["id"].agg(list).to_dict()
    assert ids == {"0": [1, 2, 3, 4], "1": [1, 3, 4], "2": [1, 2, 70000]}
    pd.testing.assert_frame_equal(rows()[:4], first[:4])
    assert "They have 10 objects" in (tmp_path / "r.html").read_text()
    save_ome(tmp_path / "other/1.ome.tif", WELLS[2].image, "YX", 0.5)
    before = (tmp_path / "t.csv").read_bytes()
    assert "another image of the same name" in run("predict", "c", "other", *COMMAND[3:]).err
    assert (tmp_path / "t.csv").read_bytes() == before


def test_a_result_of_the_other_kind_is_never_replaced(run, tmp_path):
    command = ("predict", "c", "plate/images/0.ome.tif", "-o", "out")
    run(*command)
    assert "came from other inputs" in run(*command, "--objects").err
    assert len(list(tmp_path.glob("out/0.ome.zarr.*.earlier"))) == 1
    zarr.open_array(tmp_path / "out/0.ome.zarr/0", mode="r+")[0, 0] = 9
    assert "holds corrected objects, and stays" in run(*command).err
    assert labels("out/0.ome.zarr")[0, 0] == 9


def test_ids_last_over_frames_and_independent_planes_share_none(run, tmp_path):
    stack = np.array([WELLS[1].image] * 2)
    save_ome(tmp_path / "in/flat.ome.tif", stack[0], "YX", 0.5, names=["DAPI"])
    save_ome(tmp_path / "in/movie.ome.tif", np.array([stack] * 3), "TZYX", 0.5)
    assert run("predict", "c", "in", *COMMAND[3:], "--format", "ome.tif").status == 0
    flat, movie = (own for _, own in rows().groupby("image"))
    assert list(flat)[:5] == ["image", "frame", "plane", "id", "class"]
    assert flat[["frame", "intensity_mean"]].isna().all(axis=None)
    assert movie["id"].tolist() == list(range(1, 9)) * 3
    assert movie.groupby(["frame", "plane"]).size().tolist() == [4] * 6
    assert movie["intensity_mean"].tolist() == flat["intensity_mean_DAPI"].tolist() * 6
    assert labels("out/movie.ome.tif").max(axis=(2, 3)).tolist() == [[4, 8]] * 3


def test_each_object_has_its_class(run, tmp_path):
    image, seeds, truth, centres = WELLS[0]
    left = np.arange(image.shape[1]) < np.sort(centres[:3, 1])[:2].mean()
    dark = np.where(left & (truth == 2), 400 - image, image)
    tifffile.imwrite(tmp_path / "plate/images/0.ome.tif", dark)
    save(tmp_path / "plate/seeds/0.tif", np.where(left & (seeds == 2), 5, seeds))
    run("fit", "plate", "-o", "c")
    run("predict", "c", "plate/images/0.ome.tif", "-o", "0.png", "--table", "t.csv")
    run("predict", "c", "plate/images/0.ome.tif", *COMMAND[3:], "--report", "r.html")
    classes = rows().set_index("id")["class"][labels("out/0.ome.zarr")[*centres.T]]
    assert classes.tolist() == ["class 5" if left[x] else "class 2" for x in centres[:, 1]]
    count = left[centres[:, 1]].sum()
    assert f"class 5</th><td>{count} object" in (tmp_path / "r.html").read_text()


def test_the_least_size_applies_and_wrong_flags_are_refused(run, tmp_path):
    command = ("predict", "c", "plate/images/0.ome.tif", "-o", "out")
    assert "0 objects" in run(*command, "--table", "t.csv", "--min-size", 5000).out
    assert "area" in rows()
    assert "4 objects" in run(*command, "--table", "t.csv", "--parting", -1).out
    refusals = {
        "are for objects": ("--min-size", 3),
        "from -1.0 to 1.0": ("--objects", "--parting", "nan"),
        "must end in .csv": ("--table", "c"),
    }
    for message, flags in refusals.items():
        assert message in run(*command, *flags).err


def test_no_column_mixes_units(run, tmp_path):
    def tabled():
        outcome = run("predict", "bare", "in", *COMMAND[3:], "--format", "tif")
        assert sum(map(int, re.findall(r"(\d+) (?:written|up to date|failed)", outcome.out))) == 3
        (unit,) = set(rows()["unit"])
        sizes = (rows()["area"] / rows()["pixels"]).round(9).groupby(rows()["image"]).max()
        return unit, sizes.to_dict(), outcome.status, " ".join(outcome.err.split())

    save(tmp_path / "plate/images/0.ome.tif", WELLS[0].image)
    run("fit", "plate", "-o", "bare")
    save_ome(tmp_path / "in/a.ome.tif", WELLS[0].image, "YX", 0.5)
    save_ome(tmp_path / "in/b.ome.tif", WELLS[1].image, "YX", 400, "nm")
    save(tmp_path / "in/c.tif", WELLS[2].image)
    *found, said = tabled()
    assert found == ["micrometer", {"a": 0.25, "b": 0.16}, 1]
    assert "Failed: c: It has no pixel size with a unit" in said
    (tmp_path / "in/b.ome.tif").unlink()
    tifffile.imwrite(tmp_path / "in/b.tif", WELLS[1].image, imagej=True, resolution=(2, 2))
    *found, said = tabled()
    assert found == ["pixel", {"a": 1, "b": 1, "c": 1}, 0]
    assert "Sizes are in pixels" in said


def test_no_file_counts_twice(run, tmp_path):
    folder = tmp_path / "in"
    first = save(folder / "a.tif", WELLS[0].image)
    shutil.copy(first, folder / "a - Copy.tif")
    (folder / "hard.tif").hardlink_to(first)
    link(folder / "0.tif", first)
    write_ome_zarr(folder / "b.zarr", WELLS[1].image, "yx")
    shutil.copytree(folder / "b.zarr", folder / "b2.zarr", copy_function=shutil.copy)
    for name in ("blank1", "blank2"):
        save(folder / f"{name}.tif", WELLS[0].image * 0 + 200)
    run("predict", "c", first, "-o", "in/found.tif")
    outcome = run("predict", "c", "in", *COMMAND[3:], "--format", "tif", "--spacing", "0.5,0.5um")
    assert (outcome.status, rows().groupby("image").size().to_dict()) == (0, {"a": 4, "b": 4})
    said = " ".join(outcome.err.split())
    assert "0, a - Copy, hard: It is the same file as a," in said
    assert ("b2: It is the same file as b," in said, "found: It holds labels" in said) == (
        True,
    ) * 2
    assert "same file as blank" not in said
