"""`fit` and `predict` on small files."""

import json
import re
import shutil

import numpy as np
import pytest
import tifffile
import zarr

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from tests.support import iou, save, write_ome_zarr
from tests.wells import well

WELLS = [well(n, (96, 112), 4) for n in range(3)]
IMAGE, SEEDS, TRUTH, _ = WELLS[1]


def save_ome(path, array, axes, size=None, unit="µm", names=None):
    metadata = {"axes": axes} | ({"Channel": {"Name": names}} if names else {})
    for axis in "XY" * bool(size):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, array, ome=True, photometric="minisblack", metadata=metadata)
    return path


def labels(path):
    return open_source(path).read()


@pytest.fixture
def plate(run, tmp_path):
    """A data set of three calibrated wells, and "c", which is fitted to the first."""
    for number, one in enumerate(WELLS):
        save_ome(tmp_path / "plate" / "images" / f"{number}.ome.tif", one.image, "YX", 0.5)
    save(tmp_path / "plate" / "seeds" / "0.tif", WELLS[0].seeds)
    fitted = run("fit", "plate", "-o", "c")
    assert (fitted.status, fitted.err) == (0, "")
    assert "from 1 image: the classes 1, 2, for 2D images of 1 channel" in fitted.out
    return tmp_path / "plate"


def test_a_folder_gives_calibrated_pyramids_that_equal_the_functions(run, plate, tmp_path):
    assert "3 written" in run("predict", "c", "plate", "-o", "out").out
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [f"{n}.ome.zarr" for n in "012"]
    result = open_source(tmp_path / "out" / "1.ome.zarr")
    assert (result.geometry.pixel_size(), result.is_labels) == ("0.5 × 0.5 µm", True)
    assert len(result.levels) > 1
    assert iou(result.read(), TRUTH) > 0.85
    direct = egsis.fit([WELLS[0].image], [WELLS[0].seeds])
    assert np.array_equal(result.read(), direct.predict(IMAGE))


def test_a_second_run_renews_only_what_changed_and_spares_corrections(run, plate, tmp_path):
    command = ("predict", "c", "plate/images", "-o", "out")
    run(*command)
    zarr.open_array(tmp_path / "out/2.ome.zarr/0", mode="r+")[0, 0] = 2
    save_ome(plate / "images" / "1.ome.tif", IMAGE[::-1], "YX", 0.5)
    assert "1 written, 1 up to date, 0 failed.\n1 corrected" in run(*command).out
    save(plate / "seeds" / "2.tif", WELLS[2].seeds)
    run("fit", "plate", "-o", "c")
    assert "2 written, 0 up to date" in run(*command, "--report", "r.html").out
    assert labels(tmp_path / "out/2.ome.zarr")[0, 0] == 2
    assert "Changed since it was written" in (tmp_path / "r.html").read_text()


def test_a_result_of_another_image_or_command_is_not_replaced(run, plate, tmp_path):
    run("segment", plate / "images/0.ome.tif", plate / "seeds/0.tif", "-o", "out/a.tif")
    for number, extra in ((0, ("--seeds", "plate/seeds")), (0, ()), (1, ())):
        image = plate / f"images/{number}.ome.tif"
        assert "came from other" in run("predict", "c", image, "-o", "out/a.tif", *extra).err
    assert len(list(tmp_path.glob("out/a.tif.*.earlier"))) == 3


def test_bad_files_are_named_and_the_rest_finish(run, plate, tmp_path):
    (plate / "images" / "cut.tif").write_bytes(b"II*\0")
    (plate / "images" / "._0.tif").write_bytes(b"")
    save(plate / "images" / "color.png", np.dstack([SEEDS, TRUTH, SEEDS]))
    save_ome(plate / "images" / "nm.ome.tif", IMAGE, "YX", 0.5, "nm")
    for twin in ("twin.png", "twin.tif"):
        save(plate / "images" / twin, IMAGE)
    outcome = run("predict", "c", "plate", "-o", "out", "--format", "tif")
    assert (outcome.status, outcome.out) == (1, "3 written, 0 up to date, 4 failed.\n")
    for said in (r"cut: .*cut.tif", "color: .*this one has 3", "nm: .*apart", "twin: .*same name"):
        assert re.search(f"Failed: {said}", outcome.err)
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_a_pixel_size_in_another_unit_is_converted(run, plate, tmp_path):
    fine = well(1, (240, 280), 4, spacing=(0.4, 0.4))
    save_ome(tmp_path / "fine.ome.tif", fine.image, "YX", 200, "nm")
    assert run("predict", "c", "fine.ome.tif", "-o", "fine.tif").status == 0
    expected = egsis.read_classifier("c").predict(fine.image, spacing=(0.2, 0.2))
    assert np.array_equal(labels(tmp_path / "fine.tif"), expected)
    save(tmp_path / "plain.tif", IMAGE)
    assert "gives no pixel size" in run("predict", "c", "plain.tif", "-o", "out").err


def test_each_frame_of_a_series_has_its_own_exposure(run, plate, tmp_path):
    frames = np.array([one.image // (n + 1) for n in range(2) for one in WELLS])
    save_ome(tmp_path / "movie.ome.tif", frames, "TYX", 0.5)
    assert run("predict", "c", "movie.ome.tif", "-o", "out", "--report", "r.html").status == 0
    result = open_source(tmp_path / "out" / "movie.ome.zarr")
    assert result.names == "TYX"
    assert np.array_equal(result.read(), egsis.read_classifier("c").predict(frames))
    assert "The mean of 6 frames" in (tmp_path / "r.html").read_text()


def test_volumes_with_channels_and_time(run, tmp_path):
    first, other = (well(n, (8, 48, 64), 2, 9, (4, 1, 1)) for n in (0, 1))
    stack = np.array([[one.image, 600 - one.image] for one in (first, other)])
    (tmp_path / "set" / "images").mkdir(parents=True)
    write_ome_zarr(tmp_path / "set/images/a.ome.zarr", stack, "tczyx", "0.4")
    seeds = np.array([first.seeds, 0 * first.seeds])
    save_ome(tmp_path / "set/seeds/a.ome.tif", seeds, "TZYX")
    assert "for 3D images of 2 channels" in run("fit", "set", "-o", "c").out
    assert run("predict", "c", "set", "-o", "out").status == 0
    result = open_source(tmp_path / "out" / "a.ome.zarr")
    assert (result.names, result.geometry.pixel_size()) == ("TZYX", "2 × 0.5 × 0.5 µm")
    assert iou(result.read()[1], other.truth) > 0.7
    save_ome(tmp_path / "movie.ome.tif", stack[:, :, 0], "TCYX")
    assert "is for volumes" in run("predict", "c", "movie.ome.tif", "-o", "out").err


def test_a_plates_fields_and_an_images_own_labels(run, plate, tmp_path):
    root, paths = tmp_path / "p.ome.zarr", ("A/1", "B/10")
    zarr.open_group(root).attrs["ome"] = {"plate": {"wells": [{"path": p} for p in paths]}}
    for path, one in zip(paths, WELLS[1:], strict=True):
        zarr.open_group(root / path).attrs["ome"] = {"well": {"images": [{"path": "0"}]}}
        write_ome_zarr(root / path / "0", one.image, "yx", "0.5")
    assert "2 written" in run("predict", "c", root, "-o", "out").out
    assert iou(labels(tmp_path / "out" / "p_B_10_0.ome.zarr"), WELLS[2].truth) > 0.85
    assert "1 up to date" in run("predict", "c", root, "--series", "A/1/0", "-o", "out").out
    for path in paths:
        run("predict", "c", root / path, "-o", "wells")
    assert {p.name for p in (tmp_path / "wells").iterdir()} == {"p_A_1.ome.zarr", "p_B_10.ome.zarr"}
    shutil.rmtree(root / "B" / "10")
    outcome = run("predict", "c", root, "-o", "aborted")
    assert "1 written" in outcome.out
    assert "Failed: p_B_10" in outcome.err
    joining = ("predict", "c", root / "A/1/0", "-o", root / "A/1/0/labels/nuclei")
    assert "1 written" in run(*joining).out
    assert iou(labels(root / "A/1/0/labels/nuclei"), TRUTH) > 0.85


def test_channels_are_matched_by_name(run, tmp_path):
    def channels(one):
        return np.array([one.image, well(9, (96, 112), 4).image])

    names = ["DAPI", "GFP"]
    save_ome(tmp_path / "set/images/a.ome.tif", channels(WELLS[0]), "CYX", names=names)
    save(tmp_path / "set/seeds/a.tif", WELLS[0].seeds)
    run("fit", "set", "-o", "c")
    save_ome(tmp_path / "in/same.ome.tif", channels(WELLS[1]), "CYX", names=names)
    save_ome(
        tmp_path / "in/swapped.ome.tif", channels(WELLS[1])[::-1], "CYX", names=["gfp", "dapi"]
    )
    save_ome(tmp_path / "in/other.ome.tif", channels(WELLS[1]), "CYX", names=["GFP", "RFP"])
    tifffile.imwrite(tmp_path / "in/bare.tif", channels(WELLS[1]), metadata=None)
    outcome = run("predict", "c", "in", "-o", "out")
    assert "is for the channels DAPI, GFP, and this image has GFP, RFP" in outcome.err
    assert "bare: The file leaves its axes open, and they were taken as CYX" in outcome.err
    for name in ("swapped", "bare"):
        assert np.array_equal(*(labels(tmp_path / f"out/{n}.ome.zarr") for n in (name, "same")))


def test_seeds_correct_their_own_image(run, plate, tmp_path):
    (y, x), seeds = WELLS[1].centres[0], np.zeros_like(SEEDS)
    seeds[y - 1 : y + 2, x - 3 : x + 3] = 1
    save(tmp_path / "mine" / "1.png", seeds)
    save(tmp_path / "mine" / "2_seeds.png", seeds)
    run("predict", "c", "plate", "-o", "out")
    outcome = run("predict", "c", "plate", "-o", "out", "--seeds", "mine")
    assert "1 written, 2 up" in outcome.out
    assert "No image is named as 2_seeds.png" in outcome.err
    assert labels(tmp_path / "out" / "1.ome.zarr")[y + 5, x] == 1 != TRUTH[y + 5, x]


def test_the_report_has_the_outlier_first_and_keeps_names_as_text(run, plate, tmp_path):
    save_ome(plate / "images" / "z&lt;.ome.tif", well(0, (96, 112), 0).image, "YX", 0.5)
    (plate / "images" / "broken.png").write_text("")
    run("predict", "c", "plate", "-o", "out", "--report", "r.html")
    page = (tmp_path / "r.html").read_text()
    first, *others = re.findall("<figcaption>(.*)</figcaption>", page)
    assert first == "<b>z&amp;lt;</b> · unusually little class 2"
    assert len(others) == page.count("data:image/jpeg") - 1 == 3
    assert f"{(labels(tmp_path / 'out/1.ome.zarr') == 2).sum() / 4:.4g} µm²" in page
    assert "<b>broken</b>" in page


def test_no_input_is_overwritten(run, plate, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    refusals = {
        "holds the images": ("predict", "c", "plate", "-o", "plate/images", "--format", "tif"),
        "one of the inputs": (
            "predict",
            "c",
            plate / "images/0.ome.tif",
            "-o",
            "plate/images/0.ome.tif",
        ),
        "not a result": (
            "predict",
            "c",
            plate / "images/0.ome.tif",
            "-o",
            "plate/images/1.ome.tif",
        ),
        "data set's own": ("predict", "c", "plate", "-o", "plate/truth", "--format", "tif"),
        "must be a folder": ("predict", "c", "plate", "-o", "one.tif"),
        "must end in .html": ("predict", "c", "plate", "-o", "out", "--report", "c"),
        "is no classifier": ("fit", "plate", "-o", "plate/seeds/0.tif"),
    }
    for message, command in refusals.items():
        outcome = run(*command)
        assert outcome.status == 1
        assert message in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


DAMAGE = {
    "newer release wrote it": lambda d: d.update(version=4),
    "do not match its channels": lambda d: d["channels"].append(d["channels"][0]),
    "do not match its classes": lambda d: d["filters"].pop(),
    "differ in length": lambda d: d["filters"][1]["weights"].pop(),
    "smoothing.halving": lambda d: d["smoothing"].update(halving=float("nan")),
    "does not match its axes": lambda d: d.update(ndim=3),
    "its unit is none of": lambda d: d.update(unit="furlong"),
}


def test_the_file_is_plain_and_its_damage_is_named(plate, tmp_path):
    text = (tmp_path / "c").read_text()
    assert len(text) < 5000
    egsis.write_classifier("again", egsis.read_classifier("c"))
    assert (tmp_path / "again").read_text() == text
    for message, damage in DAMAGE.items():
        damage(document := json.loads(text))
        (tmp_path / "bad").write_text(json.dumps(document))
        with pytest.raises(egsis.InputError, match=f"bad.*{message}"):
            egsis.read_classifier("bad")
    (tmp_path / "windows").write_text(text.replace("\n", "\r\n"), "utf-16")
    assert egsis.read_classifier("windows").spacing == (0.5, 0.5)
