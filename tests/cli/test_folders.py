"""A plate with one file per channel, from its files to its table."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from scipy import ndimage

from napari_egsis.io.labels import open_image
from tests.assay import CENTRES, dabs, marked
from tests.support import ball_scene, read_labels, save, write_ome_zarr

WELLS = {"B02_s1": 12, "B02_s2": 0, "C11_s1": 25}
PREDICT = ("predict", "c", "set/images", "-o", "out", "--format", "tif", "--table", "t.csv")


def save_plate(folder, form="run_{}_w{}.tif"):
    for field, count in WELLS.items():
        for channel in (1, 2):
            save(folder / form.format(field, channel), marked(count)[..., channel - 1])
    return folder


@pytest.fixture
def plate(run, tmp_path):
    save(tmp_path / "set/seeds/run_B02_s1_w1.tif", dabs(12))
    save_plate(tmp_path / "set/images")
    assert "6 files make 3 images of 2 channels" in run("fit", "set", "-o", "c").err
    return tmp_path / "set/images"


def test_each_field_has_its_well_its_site_and_both_channels(run, plate):
    save(plate / "run_B02_s1_w1_thumb.tif", marked(12)[::4, ::4, 0])
    outcome = run(*PREDICT)
    assert "Skipped (a thumbnail): run_B02_s1_w1_thumb.tif." in outcome.err
    table = pd.read_csv("t.csv")
    assert list(table)[:3] == ["image", "well", "site"]
    positive = (table["class"] == "class 3").groupby([table.well, table.site]).agg(["size", "sum"])
    assert positive.to_dict("split")["index"] == [("B02", 1), ("B02", 2), ("C11", 1)]
    assert positive.to_numpy().tolist() == [[25, 12], [25, 0], [25, 25]]
    labels, row = read_labels("out/run_C11_s1.tif"), table.iloc[-1]
    means = marked(25)[labels == row.id].mean(axis=0)
    assert [row.intensity_mean_1, row.intensity_mean_2] == pytest.approx(means)


def test_a_change_in_any_channel_renews_only_its_field(run, plate):
    run(*PREDICT)
    save(plate / "run_B02_s2_w2.tif", marked(2)[..., 1])
    assert "1 written, 2 up to date" in run(*PREDICT).out
    assert "0 written, 1 up to date" in run(*PREDICT, "--series", "run_B02_s2").out


def test_a_missing_channel_fails_its_field_and_no_other(run, plate):
    (plate / "run_B02_s2_w2.tif").unlink()
    for outcome in (run(*PREDICT), run("list", plate)):
        assert outcome.status == 1
        assert "Failed: run_B02_s2: It has no file for channel w2." in outcome.err
    assert set(pd.read_csv("t.csv").image) == {"run_B02_s1", "run_C11_s1"}


def test_a_classifier_of_one_channel_is_told_which_is_its_own(run, plate, tmp_path):
    save(tmp_path / "dna/images/a.tif", marked(12)[..., 0])
    save(tmp_path / "dna/seeds/a.tif", dabs(12, positive=2))
    run("fit", "dna", "-o", "c")
    refused = run(*PREDICT)
    assert (refused.status, "--channels" in refused.err) == (1, True)
    assert run(*PREDICT, "--channels", "1").status == 0
    table = pd.read_csv("t.csv")
    assert (table.groupby("image").size().tolist(), "intensity_mean_2" in table) == ([25] * 3, True)
    assert "3 written" in run(*PREDICT, "--channels", "2").out


def test_corrections_may_be_named_as_a_channels_file(run, plate, tmp_path):
    strokes = np.zeros_like(dabs(0))
    strokes[9:34, 9:34] = 1
    save(tmp_path / "fixes/run_B02_s2_w2.tif", strokes)
    run(*PREDICT, "--seeds", "fixes")
    assert read_labels("out/run_B02_s2.tif")[CENTRES].astype(bool).tolist() == [False] + [True] * 24


def test_ambiguous_names_write_nothing_until_the_user_answers(run, plate, tmp_path):
    shutil.rmtree(plate)
    for name, channel in (("a_DAPI", 0), ("a_Sox2", 1)):
        save(plate / f"{name}.tif", marked(12)[..., channel])
    asked = run(*PREDICT)
    assert (asked.status, (tmp_path / "out").exists()) == (1, False)
    assert '--pattern "*_{channel}"' in asked.err
    assert run(*PREDICT, "--pattern", "*_{channel}").status == 0
    assert "intensity_mean_Sox2" in pd.read_csv("t.csv")


def test_no_result_replaces_a_channel(run, plate):
    before = (plate / "run_B02_s1_w2.tif").read_bytes()
    for output in (plate, plate / "run_B02_s1_w2.tif"):
        assert run("predict", "c", plate, "--series", "run_B02_s1", "-o", output).status == 1
    assert (plate / "run_B02_s1_w2.tif").read_bytes() == before


def test_list_has_a_row_for_every_file(run, plate):
    (plate / "=notes.txt").write_text("")
    assert "run_C11_s1_w2.tif" in run("list", plate).out
    run("list", plate, "--csv", "files.csv")
    rows = pd.read_csv("files.csv", dtype=str).fillna("").to_numpy().tolist()
    assert rows[-2] == ["run_C11_s1", "C11", "1", "2", "run_C11_s1_w2.tif", ""]
    assert rows[-1][-2:] == ["'=notes.txt", "Skipped (not an image)."]


def test_a_zarr_plate_gives_wells_and_sites_too(run, plate, tmp_path):
    root = zarr.open_group(tmp_path / "p.zarr", mode="w")
    root.attrs["ome"] = {"version": "0.5", "plate": {"wells": [{"path": "B/3"}]}}
    well = root.create_group("B/3")
    well.attrs["ome"] = {"version": "0.5", "well": {"images": [{"path": "0"}, {"path": "1"}]}}
    for site in (0, 1):
        write_ome_zarr(tmp_path / f"p.zarr/B/3/{site}", marked(site).transpose(2, 0, 1), "cyx")
    for part, sites in (("", [0, 1]), ("/B/3", [0, 1]), ("/B/3/1", [1])):
        run("predict", "c", f"p.zarr{part}", "-o", "zarrs", "--table", "t.csv")
        table = pd.read_csv("t.csv")
        assert (set(table.well), table.site.unique().tolist()) == ({"B03"}, sites)


def test_translocation_goes_from_four_files_to_two_fields(run, data, tmp_path):
    shutil.copytree(data / "assays/translocation", tmp_path / "set/images")
    dna = ndimage.gaussian_filter(
        open_image(tmp_path / "set/images/Channel 2-01-A-01-00.tif").read().astype(float), 3
    )
    seeds = np.zeros(dna.shape, np.uint8)
    seeds[::200] = dna[::200] < np.median(dna)
    cores, _ = ndimage.label(ndimage.binary_erosion(dna > np.quantile(dna, 0.93), iterations=3))
    seeds[np.isin(cores, range(5, 100, 12))] = 2
    save(tmp_path / "set/seeds/01-A-01-00.tif", seeds)
    assert run("fit", "set", "-o", "c", "--channels", "2").status == run(*PREDICT).status == 0
    wells = pd.read_csv("t.csv").groupby("well")
    assert list(wells.groups) == ["A01", "A12"]
    assert wells.size().min() > 100
    assert wells[["intensity_mean_1", "intensity_mean_2"]].median().to_numpy().min() > 10


def test_renaming_channels_renews_the_results(run, plate, tmp_path):
    for name, channel in (("DAPI", 0), ("GFP", 1)):
        save(tmp_path / f"named/images/a_{name}.tif", marked(12)[..., channel])
    save(tmp_path / "named/seeds/a.tif", dabs(12))
    commands = ("predict", "c", "named", "-o", "p"), ("batch", "named", "-o", "b")
    for expected in ("1 written", "1 up to date"):
        assert all(expected in run(*command).out for command in commands)
    (tmp_path / "named/images/a_DAPI.tif").rename(tmp_path / "named/images/a_Cy5.tif")
    (tmp_path / "named/images/a_GFP.tif").rename(tmp_path / "named/images/a_DAPI.tif")
    assert all("1 written" in run(*command).out for command in commands)


def test_planes_without_a_distance_take_the_classifiers(run, tmp_path):
    scene = ball_scene()
    for folder in ("images", "seeds"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    sized = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    for z, plane in enumerate(scene.image.astype(np.float32)):
        tifffile.imwrite(f"set/images/a_z{z:03}.tif", plane, **sized)
    tifffile.imwrite("set/seeds/a.tif", scene.seeds)
    run("fit", "set", "-o", "c", "--spacing", "1.5,0.5,0.5um")
    assert "taken as 1.5 × 0.5 × 0.5 µm" in run(*PREDICT).err
    assert "taken as 1.5" in run(*PREDICT, "--report", "r.html").err
    assert "taken as 1.5" in (tmp_path / "r.html").read_text("utf-8")
    table = pd.read_csv("t.csv")
    assert (table.volume / table.pixels).tolist() == [1.5 * 0.5 * 0.5]


def test_segment_takes_one_image_of_a_folder(run, plate):
    command = "segment", plate, "set/seeds/run_B02_s1_w1.tif", "-o", "a.tif", "--objects"
    assert "holds 3 images" in run(*command).err
    assert "25 objects" in run(*command, "--series", "run_B02_s1").out
    (plate / "run_B02_s1_w2.tif").unlink()
    assert "no file for channel w2" in run(*command, "--series", "run_B02_s1").err


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_labels_in_a_consolidated_zarr_stay_up_to_date(run, plate, tmp_path, version):
    path = write_ome_zarr(tmp_path / "a.zarr", marked(12).transpose(2, 0, 1), "cyx", version)
    zarr.consolidate_metadata(path)
    command = "predict", "c", path, "-o", path / "labels/cells", "--objects"
    for flags, outcome in (((), "1 written"), ((), "1 up to"), (("--min-size", 9), "1 written")):
        assert outcome in run(*command, *flags).out
    assert list(zarr.open_consolidated(path)["labels"].group_keys()) == ["cells"]
