"""Names alone: which files make an image, and when the user is asked."""

from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_egsis.errors import InputError
from napari_egsis.io.folders.grouping import group_files
from napari_egsis.io.folders.questions import AmbiguousNamesError

FOLDER = Path("/experiment")
GUID = "{c}{t}{z}0A1B2-C3D4-4E5F-8A9B-0C1D2E3F4A5{s}"


def grouping(names, pattern=None, ending=".tif"):
    return group_files(FOLDER, {FOLDER / f"{name}{ending}": name for name in names}, pattern)


def images(names, pattern=None, ending=".tif"):
    return {one.name: one for one in grouping(names, pattern, ending).inputs}


def cells(form, counts):
    """In the order of a stack, for site 1."""
    ranges = (range(1, n + 1) for n in counts)
    return [form.format(c=c, t=t, z=z, s=1) for c, t, z in product(*ranges)]


@pytest.mark.parametrize(
    ("form", "counts", "name", "well"),
    [
        ("run_B03_s{s}_w{c}", (3, 1, 1), "run_B03_s1", "B03"),
        ("run_C03_s{s}_w{c}" + GUID, (2, 1, 1), "run_C03_s1", "C03"),
        ("TimePoint_{t}/ZStep_{z}/run_B03_s{s}_w{c}" + GUID, (2, 2, 3), "run_B03_s1", "B03"),
        ("TimePoint_{t}/run_B03_s{s}", (1, 11, 1), "run_B03_s1", "B03"),
        ("r02c03f0{s}p0{z}-ch{c}sk{t}fk1fl1", (2, 11, 2), "r02c03f01", "B03"),
        ("r28c47f0{s}p01-ch{c}", (2, 1, 1), "r28c47f01", "AB47"),
        ("r02c03f0{s}p0{z}-ch0{c}t0{t}", (2, 2, 2), "r02c03f01", "B03"),
        ("p_B03_T000{t}F00{s}L01A0{c}Z0{z}C0{c}", (2, 2, 3), "p_B03F001", "B03"),
        ("AS_0912_B03f0{s}d{c}", (3, 1, 1), "AS_0912_B03f01", "B03"),
        ("scan_Plate_R_p0{t}_0_B03f0{s}d{c}", (2, 3, 1), "scan_Plate_R_0_B03f01", "B03"),
        ("Channel {c}-03-B-03-0{s}", (2, 1, 1), "03-B-03-01", "B03"),
        ("B - 3(fld {s} wv F{c} - F{c} z {z})", (2, 1, 2), "B - 3(fld 1)", "B03"),
        ("B - 3(fld {s} wv F{c} - F z {z}- time {t} - {t}0 ms)", (2, 2, 2), "B - 3(fld 1)", "B03"),
        ("B - 3(fld {s}- time {t} - {t}0 ms)", (1, 3, 1), "B - 3(fld 1)", "B03"),
        ("run_AB47_s{s}_w{c}", (12, 1, 1), "run_AB47_s1", "AB47"),
        ("TimePoint_{t}/run_B03_s{s}_" + GUID, (1, 3, 1), "run_B03_s1", "B03"),
        ("B3--W00015--P0000{s}--Z0000{z}--T0000{t}--F{c}", (2, 2, 2), "B3--W00015--P00001", "B03"),
        ("B3_02_{c}_{s}_Cy{c}_00{t}", (2, 2, 1), "B3_02_1", "B03"),
        ("VID7_B3_{s}_00d0{t}h30m", (1, 3, 1), "VID7_B3_1", "B03"),
        ("B03_site{s}_C0{c}", (2, 1, 1), "B03_site1", "B03"),
        ("img_channel00{c}_position00{s}_time0000{t}_z00{z}", (2, 2, 2), "img_position001", ""),
        ("Pos{s}/img_00000000{t}_Cy{c}_00{z}", (2, 2, 2), "Pos1_img", ""),
        ("cells_w{c}Conf{c}_s{s}_t{t}", (2, 12, 1), "cells_s1", ""),
        ("Series{s}_t0{t}_z{z}_ch0{c}", (2, 2, 3), "Series1", ""),
        ("run_t0{t}xy{s}z{z}c{c}", (2, 2, 3), "runxy1", ""),
        ("VID7_B3_{s}_2023y05m0{t}d_22h00m", (1, 3, 1), "VID7_B3_1", "B03"),
        ("T47D_{s}_t{t:03}", (1, 12, 1), "T47D_1", ""),
    ],
)
def test_each_convention_gives_its_axes_in_order(form, counts, name, well):
    first = cells(form, counts)
    second = cells(form.replace("{s}", "2"), counts)
    found = images(sorted(first + second))
    image = found[name]
    assert (len(found), image.problem, image.parts.shape) == (2, "", counts)
    assert image.files() == [FOLDER / f"{text}.tif" for text in first]
    assert image.place.well == well
    assert not well or [one.place.site for one in found.values()] == [1, 2]


@pytest.mark.parametrize(
    ("names", "channels"),
    [
        (["a_ch1", "a_ch2"], ()),
        (["a_ch00", "a_ch01"], ("ch00", "ch01")),
        (["A01_w1", "A01_w3"], ("w1", "w3")),
        (["a_w1GFP", "a_w2DAPI"], ("GFP", "DAPI")),
        (["a_ch1_GFP", "a_ch2_DAPI"], ("GFP", "DAPI")),
        (["a_GFP", "a_DAPI"], ("DAPI", "GFP")),
        (["HeLa-GFP_DAPI_1", "HeLa-GFP_GFP_1"], ("DAPI", "GFP")),
        (["B02_405nm", "B02_488nm"], ("405nm", "488nm")),
        (["16hrhoe2", "16hrh2ax2"], ("h2ax", "hoe")),
        (["DAPI/a", "FITC/a"], ("DAPI", "FITC")),
    ],
)
def test_channels_are_named_unless_they_count_from_1(names, channels):
    (image,) = images(names).values()
    assert (image.parts.shape, image.parts.channels) == ((2, 1, 1), channels)


def test_a_bare_series_is_named_for_its_folder():
    assert images(f"t{t:03}" for t in range(3))["experiment"].parts.shape == (1, 3, 1)


@pytest.mark.parametrize(
    "names",
    [
        ["00", "01", "02"],
        [f"img_{n}" for n in range(400, 650)],
        ["run_A01_s1_w1", "run_A01_s2_w1"],
        ["run_C01_s1", "run_C02_s1"],
        ["run_B02", "run_C02", "run_C03"],
        ["b1", "c1", "c2"],
        [f"case_c{n}" for n in range(1, 13)],
        ["mouse1_c1", "mouse2_c2"],
        ["siGFP_1", "siKIF11_1", "GFP_2", "control_2"],
        ["shoe1", "sock1"],
        ["s_z0.5", "s_z1.0", "s_z1.5"],
        [f"biopsy_{kind}0{n}" for kind in "NT" for n in (1, 2, 3)],
        [f"{kind}{n}-liver" for kind in ("C", "KO") for n in (1, 2, 3)],
        [f"a_z{n}" for n in range(-2, 3)],
        ["C57BL6_1", "C58BL6_1", "CD4", "CD8"],
        ["slice1", "slice2", "day1", "day2", "d1", "d2"],
    ],
)
def test_separate_specimens_stay_apart_under_their_own_names(names):
    found = images(names)
    assert sorted(found) == sorted(names)
    assert not any(one.parts or one.problem for one in found.values())


def test_scans_are_not_grouped_by_a_guess():
    assert len(images(["s01_t1", "s01_t2"], ending=".nii.gz")) == 2


@pytest.mark.parametrize(
    ("names", "axis", "shape"),
    [
        (["a_c1", "a_c2", "b_b_c1", "b_b_c2"], "channel", (2, 1, 1)),
        (["mouse_w1", "mouse_w2"], "channel", (2, 1, 1)),
        (["run_C01", "run_C02"], "channel", (2, 1, 1)),
        (["a_DAPI_1", "a_Sox2_1"], "channel", (2, 1, 1)),
        (["GFP_a", "mCherry_a"], "channel", (2, 1, 1)),
        (["MAX_C1-a_x-1", "MAX_C2-a_x-1", "MAX_C1-b", "MAX_C2-b"], "channel", (2, 1, 1)),
        (["biopsy_T01", "biopsy_T02", "biopsy_T03"], "frame", (1, 3, 1)),
        (["fish_Z1_ctrl", "fish_Z2_ctrl"], "plane", (1, 1, 2)),
        (["a_time0", "a_time24"], "frame", (1, 2, 1)),
        (["patient_T001", "patient_T002", "patient_T003"], "frame", (1, 3, 1)),
        ([f"B02_w{c}" for c in range(1, 13)], "channel", (12, 1, 1)),
        (["tumor_t1", "tumor_t2"], "frame", (1, 2, 1)),
        (["a_t00", "a_t24", "a_t48"], "frame", (1, 3, 1)),
        (["a_t0_ch1", "a_t0_ch2", "a_t24_ch1", "a_t24_ch2"], "frame", (2, 2, 1)),
    ],
)
def test_ambiguous_names_get_a_question_whose_answers_work(names, axis, shape):
    with pytest.raises(AmbiguousNamesError, match=f"may be {axis}s of one image") as asked:
        images(names)
    joined = grouping(names, asked.value.joined)
    assert not joined.skipped
    assert {(one.parts.shape, one.problem) for one in joined.inputs} == {(shape, "")}
    doubted = "CTZ".index({"channel": "C", "frame": "T", "plane": "Z"}[axis])
    apart = grouping(names, asked.value.apart).inputs
    assert len(apart) == len(joined.inputs) * shape[doubted]
    assert sorted(images(names, "none")) == sorted(names)


@pytest.mark.parametrize("rows", ["ABCDEFGH", "C", "bcd"])
@pytest.mark.parametrize(
    "form", ["{}{:02}_{stain}", "{}{}-{stain}", "plate1_{}{:02}_{stain}", "{}{}-ch{c}"]
)
def test_row_c_is_grouped_as_the_other_rows_are(rows, form):
    channels = enumerate(("DAPI", "GFP"), 1)
    names = [
        form.format(*well, c=c, stain=s) for c, s in channels for well in product(rows, (1, 2))
    ]
    found = images(names).values()
    assert [(one.parts.shape, one.problem) for one in found] == [((2, 1, 1), "")] * 2 * len(rows)


def test_a_channel_has_one_spelling_in_all_images():
    found = images(["a_DAPI", "a_GFP", "b_dapi", "b_gfp"]).values()
    assert {one.parts.channels for one in found} == {("DAPI", "GFP")}


def test_each_plate_of_a_folder_has_its_own_channels():
    names = [f"pl{p}_B02_s{s}_w{c}" for p in (2, 3) for s in (1, 2) for c in range(1, p + 1)]
    found = images(names[:-1])
    assert [name for name, one in found.items() if one.problem] == ["pl3_B02_s2"]


@pytest.mark.parametrize("form", ["00d{:02}h00m", "2023y05m31d_{:02}h00m"])
def test_a_well_that_starts_late_keeps_the_plates_times(form):
    hours = {"B2": (0, 2, 4), "B3": (2, 4)}
    found = images(f"run_{well}_1_{form.format(h)}" for well in hours for h in hours[well])
    assert found["run_B3_1"].parts.seconds == (7200, 14400)


@pytest.mark.parametrize(
    ("names", "broken", "cause"),
    [
        (["A01_w1", "A01_w2", "A02_w1"], "A02", "no file for channel w2"),
        (["A01_w1", "A01_w2", "A02_w1", "A02_w3"], "A01", "no file for channel w3"),
        (["a_DAPI", "a_GFP", "b_GFP"], "b", "no file for channel DAPI"),
        (["a_t000", "a_t001", "a_t002", "a_t004"], "a", "no file for frame 3"),
        (["a_t001", "a_t002", "a_t003", "a_t99999999999"], "a", "no file for frame 4"),
        (["A01_s1_z1", "A01_s1_z2", "A02_s1_z2"], "A02_s1", "no file for plane 1"),
        (["a_t01_ch1", "a_t01_ch2", "a_t02_ch1"], "a", "channel ch2, frame t02"),
        (["a_ch1", "a_ch01", "a_ch2"], "a", "are both its channel"),
    ],
)
def test_a_missing_or_doubled_file_names_its_image(names, broken, cause):
    assert cause in images(names)[broken].problem


def test_other_panels_of_stains_and_shorter_series_are_whole():
    names = ["a_DAPI", "a_GFP", "b_DAPI", "b_RFP", "x_t000", "x_t001", "x_t002", "y_t000", "y_t001"]
    assert not any(one.problem for one in images(names).values())


def test_a_channel_that_was_taken_once_is_skipped_by_name():
    found = grouping([*cells("A01_s1_w{c}_z{z}", (2, 1, 3)), "A01_s1_w3_z1"])
    assert [(one.parts.shape, one.problem) for one in found.inputs] == [((2, 1, 3), "")]
    assert [path.name for path in found.skipped] == ["A01_s1_w3_z1.tif"]


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["x_A01", "x_H12"], [("A01", None), ("H12", None)]),
        (["B3", "C4"], [("B03", None), ("C04", None)]),
        (["P01_A03_s2", "other"], [("A03", 2), ("", None)]),
        (["WellB3_Pos7"], [("B03", 7)]),
        (["E14_embryo", "E16_embryo"], [("", None)] * 2),
        (["E12", "P7"], [("", None)] * 2),
        (["P1_B03", "P1_C03"], [("B03", None), ("C03", None)]),
        (["P01_F03"], [("", None)]),
    ],
)
def test_wells_and_sites(names, places):
    assert [one.place for one in images(names).values()] == places


def test_a_pattern_gives_every_field_and_leaves_other_files_out():
    names = [f"x{h}h.2.3.{site}.{stain}.{h}9" for h in (0, 12) for site in (1, 2) for stain in "ab"]
    found = grouping([*names, "notes"], "x{hours}h.{row}.{column}.{site}.{channel}.{ignore}.TIF")
    assert [one.place for one in found.inputs] == [("B03", 1), ("B03", 2)]
    parts = found.inputs[0].parts
    assert (parts.shape, parts.channels, parts.seconds) == ((2, 2, 1), ("a", "b"), (0, 43200))
    assert list(found.skipped) == [FOLDER / "notes.tif"]


def test_a_number_after_a_star_is_taken_whole():
    (image,) = images([f"img{n}" for n in (8, 9, 10, 11)], "*{time}").values()
    assert [path.stem for path in image.files()] == ["img8", "img9", "img10", "img11"]
    for pattern in ("B02.{hours}h", "*_{hours}h", "*{hours}h"):
        start = "B02." if pattern[0] == "B" else "a_"
        (image,) = images([f"{start}0.5h", f"{start}12h"], pattern).values()
        assert image.parts.seconds == (1800, 43200)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("{colour}", "cannot have {colour}"), ("{time}_{hours}", "time twice"), ("*_w1", "no field")],
)
def test_a_bad_pattern_is_explained(pattern, cause):
    with pytest.raises(InputError, match=cause):
        images(["a"], pattern)


PIECES = ["a", "B02", "C03", "s1", "w1", "w2", "c1", "ch2", "t1", "t002", "z1", "z2", "DAPI", "GFP"]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("_".join)


@given(st.lists(NAMES, min_size=1, max_size=40, unique=True))
def test_every_file_is_in_one_image_or_is_named(names):
    texts = {FOLDER / f"{name}.tif": name for name in names}
    found, skipped = group_files(FOLDER, texts, ask=False)
    assert sorted([*(path for one in found for path in one.files()), *skipped]) == sorted(texts)
