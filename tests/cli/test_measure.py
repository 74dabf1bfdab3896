"""`measure`, on masks as other programs write them."""

from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.io.masks import objects_in
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from tests.support import disc, write_dataset

SHAPE = (48, 96)
CENTRES = [(y, x) for y in (12, 36) for x in (12, 36, 60, 84)]
OBJECTS = sum(n * disc(SHAPE, at, 6) for n, at in enumerate(CENTRES, 1)).astype(np.uint8)
PIXELS = 100 + 10 * OBJECTS.astype(np.uint16)
BINARY = 255 * (OBJECTS > 0).astype(np.uint8)


def write(files):
    for name, values in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        if name.endswith(".tif"):
            tifffile.imwrite(name, values)
        else:
            Image.fromarray(values).save(name)


def table(path="t.csv"):
    return pd.read_csv(path, encoding="utf-8-sig")


def test_two_files_give_the_table_of_python_with_its_ratios(run):
    write({"any.png": OBJECTS, "cells.tif": PIXELS})
    flags = "--spacing", "500,500nm", "--unit", "um"
    ratio = "contrast=intensity_mean/intensity_background"
    assert (
        run("measure", "any.png", "cells.tif", "--table", "t.csv", "--ratio", ratio, *flags)[0] == 0
    )
    expected = egsis.measure(OBJECTS, PIXELS, spacing=(0.5, 0.5), units="um", name="cells")
    pd.testing.assert_frame_equal(table().drop(columns=["class", "contrast"]), expected)
    assert table()["contrast"].tolist() == pytest.approx(1 + np.arange(1, 9) / 10)
    assert sorted(path.name for path in Path().iterdir()) == ["any.png", "cells.tif", "t.csv"]


def test_results_give_the_table_that_was_written_with_them(run, tmp_path):
    write_dataset(tmp_path / "set")
    run("fit", "set", "-o", "a.classifier")
    assert run("predict", "a.classifier", "set", "-o", "out", "--table", "theirs.csv").status == 0
    assert run("measure", "out", "set", "--table", "t.csv").status == 0
    assert len(table()) >= 3
    assert Path("t.csv").read_bytes() == Path("theirs.csv").read_bytes()


def test_masks_are_found_by_their_usual_names(run):
    names = ["a_cp_masks.png", "b.tif_seg.tif", "C_labels.tif", "mask_d.png", "e_Nuclei_mask.tif"]
    write({f"masks/{name}": OBJECTS for name in [*names, "f_masks.tif"]})
    write({f"images/{name}.tif": PIXELS for name in [*"abcde", "f_masks"]})
    assert run("measure", "masks", "images", "--table", "t.csv").status == 0
    assert table()["image"].unique().tolist() == [*"abcde", "f_masks"]
    assert run("measure", "masks/mask_d.png", "images", "--table", "t.csv").status == 0
    assert set(table()["image"]) == {"d"}


def test_a_plate_with_its_masks_beside_it_gets_summaries(run):
    for well, mask in {"B02": OBJECTS, "B03": 0 * OBJECTS, "B04": OBJECTS.T}.items():
        stem = f"plate/{well}_s1"
        write({f"{stem}_DAPI.tif": PIXELS, f"{stem}_GFP.tif": 2 * PIXELS})
        write({f"{stem}_DAPI_cp_masks.png": mask, f"{stem}_DAPI_flows.tif": PIXELS})
    Path("map.csv").write_text("well,drug\nB02,none\nB03,taxol\nB04,taxol\n", "utf-8")
    flags = "--summaries", "sums", "--plate-map", "map.csv", "--spacing", "1,1um"
    done = run("measure", "plate", "plate", "--table", "t.csv", *flags)
    assert (done.status, done.err.count("Failed: ")) == (1, 1)
    assert table()[["well", "site"]].drop_duplicates().to_numpy().tolist() == [["B02", 1]]
    assert table()["intensity_background_GFP"].eq(200).all()
    wells = table("sums/wells.csv")
    assert wells["drug"].tolist() == ["none", "taxol", "taxol"]
    np.testing.assert_equal(wells["count"].to_numpy(), [8, 0, np.nan])
    assert wells["per_mm2"][0] == pytest.approx(8 / OBJECTS.size * 1e6)


def test_each_mask_that_does_not_fit_is_named_and_the_others_are_measured(run):
    masks = {
        "binary": (BINARY, None),
        "good": (OBJECTS, None),
        "classes": (1 + (OBJECTS > 0).astype(np.uint8), "are classes"),
        "kinds": ((OBJECTS > 0) * (1 + OBJECTS % 2), "look like classes"),
        "soft": (ndimage.gaussian_filter(BINARY, 0.5), "soft edges"),
        "fractions": (OBJECTS / 3, "whole numbers"),
        "small": (OBJECTS[:40], "(40, 96)"),
        "twice": (OBJECTS, "for one image"),
    }
    write({f"masks/{name}.tif": mask for name, (mask, _) in masks.items()})
    write({"masks/twice_seg.tif": OBJECTS, "masks/stray_masks.tif": OBJECTS})
    write({f"images/{name}.tif": PIXELS for name in [*masks, "bare"]})
    done = run("measure", "masks", "images", "--table", "t.csv")
    lines = [line.split(": ", 2) for line in done.err.splitlines() if line.startswith("Failed")]
    expected = {name: said for name, (_, said) in masks.items() if said}
    expected |= {"bare": "no mask", "stray_masks.tif": "No image"}
    assert {name: expected[name] in said for _, name, said in lines} == dict.fromkeys(
        expected, True
    )
    assert "binary: The mask is binary" in done.err
    assert done.status == 1
    assert table()["image"].tolist() == ["binary"] * 8 + ["good"] * 8


@pytest.mark.parametrize(
    ("flags", "column", "count"),
    [((), "volume", 8), (("--by-plane",), "plane", 40), (("--axes", "TYX"), "frame", 40)],
)
def test_a_binary_stack_is_a_volume_planes_or_frames(run, flags, column, count):
    write({"m.tif": np.array([BINARY] * 5), "i.tif": np.array([PIXELS] * 5)})
    assert run("measure", "m.tif", "i.tif", "--table", "t.csv", *flags).status == 0
    assert table()[column].count() == count


def test_a_large_mask_stays_lazy_unless_it_is_binary():
    geometry = Geometry((Axis("Y"), Axis("X")))
    for mask, kind in ((OBJECTS, dask.array.Array), (BINARY, np.ndarray)):
        stored = Source((dask.array.from_array(mask, 30),), geometry)
        objects, _ = objects_in(stored, Source((PIXELS,), geometry), "m.zarr", 3)
        assert isinstance(objects, kind)
        np.testing.assert_array_equal(objects, OBJECTS)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("m.tif", "i.tif", "--ratio", "a=area/size"), "Choose from: id, centroid_y"),
        (("m.tif", "i.tif", "--ratio", "area/id"), "NAME=COLUMN/COLUMN"),
        (("m.tif", "i.tif", "--plate-map", "p.csv"), "is for --summaries"),
        (("m.tif", "i.tif", "--plate-map", "wells.csv", "--summaries", "."), "different files"),
        (("m.jpg", "i.tif"), "JPEG"),
        (("m.tif", "m.tif"), "only the masks"),
        ((".", "."), "holds no masks"),
        (("absent", "i.tif"), "absent"),
    ],
)
def test_wrong_arguments_write_nothing(run, arguments, said):
    write({"m.tif": OBJECTS, "m.jpg": BINARY, "i.tif": PIXELS})
    done = run("measure", *arguments, "--table", "t.csv")
    assert (done.status, said in done.err, Path("t.csv").exists()) == (1, True, False)
