"""Summaries, against worked examples and against numpy on each group."""

import numpy as np
import pandas as pd
import pytest

from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.summaries import ImageInfo, summarise

IMAGES = [
    ImageInfo("a1", "A01", 1, size=1e6),
    ImageInfo("a2", "A01", 2, size=3e6),
    ImageInfo("a3", "A01", 3, problem="It is damaged.", size=5e6),
    ImageInfo("empty", "B02", 1, size=1e6),
    ImageInfo("lost", "A10", 1, problem="It is missing."),
]
CLASSES = ["live", "dead", "mitotic"]


@pytest.fixture
def objects():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "image": ["a1"] * 10 + ["a2"] * 30,
            "id": np.arange(40),
            "class": ["live"] * 8 + ["dead"] * 2 + ["live"] * 30,
            "parent": 3,
            "centroid_x": 1.0,
            "area": random.random(40),
            "equivalent_diameter": random.random(40),
            "ratio": [np.inf, np.nan, *random.random(38)],
            "touches_border": False,
            "bbox_start_x": 0,
        }
    )


def test_a_well_pools_the_objects_of_its_good_images(objects):
    well = summarise(objects, IMAGES, CLASSES, "micrometer").wells.iloc[0]
    assert well[["well", "status", "images", "failed_images"]].tolist() == [
        *("A01", "partly failed", 3, 1)
    ]
    assert well[["count", "count_dead", "count_mitotic", "share_dead"]].tolist() == [40, 2, 0, 0.05]
    assert well["per_mm2"] == pytest.approx(10)
    assert well["median_area"] == np.median(objects["area"])
    assert well["mean_ratio"] == pytest.approx(objects["ratio"][2:].mean())
    expected = np.percentile(objects["equivalent_diameter"], [10, 50, 90])
    assert well[["D10", "D50", "D90"]].tolist() == pytest.approx(expected)
    means = [name for name in well.index if name.startswith("mean_")]
    assert means == ["mean_area", "mean_equivalent_diameter", "mean_ratio"]


def test_nothing_found_is_zero_and_a_failure_is_empty(objects, tmp_path):
    summarise(objects, IMAGES, CLASSES, "micrometer").write(tmp_path)
    images = read_csv(tmp_path / "images.csv").set_index("image")
    wells = read_csv(tmp_path / "wells.csv").set_index("well")
    assert list(wells.index) == ["A01", "A10", "B02"]
    for empty in (images.loc["empty"], wells.loc["B02"]):
        assert empty[["count", "count_live", "per_mm2"]].tolist() == [0, 0, 0]
        assert empty[["share_live", "mean_area", "D50"]].isna().all()
    for failed in (images.loc["lost"], wells.loc["A10"]):
        assert failed[["status", "problem"]].tolist() == ["failed", "It is missing."]
        assert failed["count":"median_ratio"].isna().all()


def test_each_class_has_a_row_in_each_well(objects):
    classes = summarise(objects, IMAGES, CLASSES, "pixel").classes.set_index(["well", "class"])
    assert classes.loc["A01", "count"].tolist() == [38, 2, 0]
    assert classes.loc["A01", "per_megapixel"].tolist() == [9.5, 0.5, 0]
    assert classes.loc["A01"].loc["dead", "mean_area"] == objects["area"][8:10].mean()
    assert classes.loc["A10", "count"].isna().all()


def test_images_without_wells_stand_for_themselves(objects, tmp_path):
    objects.loc[0, "class"] = ""
    found = summarise(objects, [ImageInfo("a2"), ImageInfo("a1")], ["live"], "pixel")
    assert [path.name for path in found.write(tmp_path)] == ["images.csv", "classes.csv"]
    assert found.images["count_unclassified"].tolist() == [0, 1]
    assert found.classes["image"].tolist() == ["a2"] * 3 + ["a1"] * 3
    mixed = summarise(objects, [ImageInfo("a2"), ImageInfo("a1", "C03")], ["live"], "pixel")
    assert mixed.wells[["well", "count"]].to_numpy().tolist() == [["C03", 10]]
    assert mixed.classes["count"].sum() == 40
    assert mixed.notes == ["These images have no well: a2."]


def test_a_time_lapse_is_counted_in_each_frame():
    objects = pd.DataFrame({"image": "a", "frame": [0, 0, 2], "id": [1, 2, 1], "volume": 1.0})
    images = [ImageInfo("a", "A01", 1, size=5e8, frames=4), ImageInfo("b", "A01", 2, "Damaged.")]
    wells = summarise(objects, images, ["cell"], "fl").wells
    assert wells["count_cell"].tolist() == [2, 0, 1, 0]
    assert wells["per_mm3"].tolist() == pytest.approx([4, 0, 2, 0])
    assert wells["failed_images"].tolist() == [1] * 4


def test_regions_have_areas_and_shares_of_the_pooled_images():
    regions = pd.DataFrame(
        {
            "image": ["a", "a", "b", "b", "b", "b"],
            "plane": [0, 0, 0, 0, 1, 1],
            "class": ["tumour", "stroma"] * 3,
            "area": [50.0, 0, 20, 100, 0, 50],
            "share": [0.5, 0, 0.1, 0.5, 0, 0.25],
            "intensity_mean": [1, np.nan, 8, 2, np.nan, 5],
        }
    )
    images = [ImageInfo("a", "A01", 1), ImageInfo("b", "A01", 2), ImageInfo("c", "A02")]
    found = summarise(regions, images, ["tumour", "stroma"], "pixel")
    assert "count" not in found.wells
    assert found.images["share_tumour"][:2].tolist() == pytest.approx([0.5, 0.05])
    assert found.wells.loc[0, ["area_tumour", "share_tumour"]].tolist() == pytest.approx([70, 0.14])
    assert found.classes["intensity_mean"][:2].tolist() == pytest.approx([3, 3])
    assert found.wells.loc[1, "status"] == "not segmented"
    assert np.isnan(found.wells.loc[1, "share_tumour"])


def test_the_plate_map_joins_every_table_and_unmatched_wells_are_named(objects):
    wells = (("A01", ("taxol", "0.5", "7")), ("H12", ("none", "0", "8")))
    before = objects.copy()
    found = summarise(objects, IMAGES, CLASSES, "pixel", PlateMap(("drug", "dose", "count"), wells))
    pd.testing.assert_frame_equal(objects, before)
    assert found.map_columns == ("drug", "dose", "count_map")
    for table in (found.objects, found.images, found.wells, found.classes):
        assert table.loc[0, list(found.map_columns)].tolist() == ["taxol", 0.5, 7]
    assert found.wells["dose"][1:].isna().all()
    assert "mean_dose" not in found.wells
    assert "The plate map lacks these wells: A10, B02." in found.notes
    assert "The plate map has these wells, of which the summary has no image: H12." in found.notes
    bare, plain = found.with_plate_map(None), summarise(objects, IMAGES, CLASSES, "pixel")
    pd.testing.assert_frame_equal(bare.wells, plain.wells)
    assert bare.notes == plain.notes


@pytest.mark.parametrize("images", [[], IMAGES, IMAGES[-1:], [ImageInfo("a")]])
@pytest.mark.parametrize("classes", [[], CLASSES])
@pytest.mark.parametrize("with_columns", [False, True])
def test_there_may_be_no_object_at_all(objects, images, classes, with_columns):
    found = summarise(objects[:0] if with_columns else pd.DataFrame(), images, classes, "pixel")
    assert found.images["count"].fillna(-1).tolist() == [-bool(one.problem) for one in images]


def test_a_density_needs_a_known_size_and_unit(objects):
    found = summarise(objects, IMAGES, CLASSES, "unknown")
    assert not found.wells.filter(like="per_").size
    assert "no unit" in found.notes[-1]
    images = [IMAGES[0], ImageInfo("a2", "A01", 2)]
    assert summarise(objects, images, CLASSES, "pixel").wells["per_megapixel"].isna().all()


def test_objects_need_one_known_image(objects):
    with pytest.raises(InputError, match="objects of a2"):
        summarise(objects, IMAGES[:1], CLASSES, "pixel")
    with pytest.raises(InputError, match="Two images are named a1"):
        summarise(objects, IMAGES * 2, CLASSES, "pixel")
