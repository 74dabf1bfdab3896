"""Compartments, spots, relations, phenotypes and summaries, in Python and with `run`."""

import re

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.segmentation import expand_labels

import napari_egsis as egsis
from napari_egsis.io.tables import read_csv
from napari_egsis.project.edits.setup import with_window
from napari_egsis.workflows.applying import tiles
from napari_egsis.workflows.steps import tiled
from tests import compartments as made
from tests.compartments import CENTRES, FOCI, NUCLEI
from tests.workflows.test_agreement import command, labels_in

MIXED = np.array([2, 0.5, 2, 0.5, 2, 0.5, 2, 0.5, 0.5])
WELLS = {"B02_s1": (MIXED, FOCI), "B03_s1": (0.5, FOCI * 0), "C02_s1": (2.0, FOCI[::-1])}


@pytest.fixture
def project(tmp_path):
    """A plate whose nuclei are taught on the first well."""
    for seed, (name, (ratios, counts)) in enumerate(WELLS.items()):
        made.write(tmp_path / "plate" / f"{name}.ome.tif", ratios, counts, seed)
    own = egsis.open_project()
    own.open_folder(tmp_path / "plate")
    own.rename_set("objects", "nuclei")
    nuclei = own.objects("B02_s1")
    nuclei.choose(job="classify", objects=True, settings=egsis.Settings(channels="dna"))
    nuclei.paint(made.nucleus_dabs())
    return own


def with_foci(project, **options):
    project.find_spots("foci")
    project.relate("foci", "nuclei", **options)
    project.objects("B02_s1", "foci").paint(made.focus_dabs(3))


def in_order(table, image):
    """An image's rows in the order of the generated cells."""
    own = table[table["image"] == image]
    return own.iloc[np.lexsort([own["centroid_x"] // 28, own["centroid_y"] // 28])]


def run(project, tmp_path, *options):
    project.save(tmp_path / "work.egsis")
    command("run", tmp_path / "work.egsis", "-o", tmp_path / "out", "--format", "tif", *options)
    return tmp_path / "out"


def test_foci_are_counted_per_nucleus_and_per_well(project, tmp_path):
    with_foci(project, inside=True)
    out = run(project, tmp_path)
    nuclei, foci = read_csv(out / "objects.csv"), read_csv(out / "foci/objects.csv")
    for name, (_, counts) in WELLS.items():
        assert in_order(nuclei, name)["foci_count"].tolist() == counts.tolist()
    first = in_order(nuclei, "B02_s1")
    assert first["foci_per_mm2"].to_numpy() == pytest.approx(1e6 * FOCI / first["area"])
    own = foci[foci["image"] == "B02_s1"]
    means = own.groupby("parent")["area"].mean().reindex(first["id"])
    np.testing.assert_allclose(first["foci_mean_area"], means)
    wells = pd.read_csv(out / "foci/summaries/wells.csv")
    assert wells["count"].tolist() == [FOCI.sum(), 0, FOCI.sum()]
    assert wells["per_mm2"][0] == pytest.approx(1e6 * FOCI.sum() / first["area"].sum())
    page = (out / "report.html").read_text("utf-8")
    assert 'alt="mean_foci_count of each well"' in page
    target = re.search(r'href="#(image-\d)" title="B03', page)[1]
    assert re.search(rf'id="{target}">\s*<figcaption><b>B03_s1', page)
    shown = project.objects("B02_s1").table()
    pd.testing.assert_frame_equal(shown, nuclei[: len(shown)], check_dtype=False)
    assert project.objects("B02_s1", "foci").records["parent"].tolist() == own["parent"].tolist()


def test_a_spot_outside_all_parents_has_none(project):
    with_foci(project)
    table = project.objects("B02_s1", "foci").table()
    assert len(table) == FOCI.sum() + 1
    assert table[table["parent"] == 0]["centroid_x"].tolist() == pytest.approx([28], abs=0.5)


@pytest.mark.parametrize("kind", ["ring", "cytoplasm"])
def test_the_ratio_of_nucleus_to_cytoplasm_defines_a_class(project, tmp_path, kind):
    if kind == "ring":
        project.grow("outer", "nuclei", distance=6, ring=True)
    else:
        project.grow("outer", "nuclei", ring=True)
    project.set_ratio("nc", "intensity_median_protein", "outer_intensity_median_protein")
    project.add_class("nuclear")
    project.set_threshold("nuclear", "nc", low=1)
    out = run(project, tmp_path)
    table = read_csv(out / "objects.csv")
    for name, (ratios, _) in WELLS.items():
        wanted = (np.broadcast_to(ratios, 9) * 600 + 40) / 640
        assert in_order(table, name)["nc"].to_numpy() == pytest.approx(wanted, rel=0.05)
        nuclei, outer = labels_in(out / f"{name}.tif"), labels_in(out / f"outer/{name}.tif")
        if kind == "ring":
            assert np.array_equal(outer > 0, (expand_labels(nuclei, 6) > 0) & (nuclei == 0))
        assert outer[CENTRES[0], CENTRES[1] + 17].tolist() == nuclei[CENTRES].tolist()
    wells = pd.read_csv(out / "summaries/wells.csv")
    assert wells["count_nuclear"].tolist() == [4, 0, 9]
    assert read_csv(out / "outer/objects.csv")["parent_class"].tolist() == table["class"].tolist()


def test_tiles_give_the_objects_of_the_whole_image(project, tmp_path, monkeypatch):
    with_foci(project, inside=True)
    project.grow("cells", "nuclei", distance=40)
    project.subtract("cytoplasm", "cells", "nuclei")
    project.apply_to_all(tmp_path / "whole", format="tif")
    monkeypatch.setitem(tiled._TILES, 2, (1, 79, 89))
    monkeypatch.setattr(tiles, "_AT_ONCE", 1)
    project.apply_to_all(tmp_path / "tiled", format="tif")
    for name in ("foci", "cells", "cytoplasm"):
        whole, cut = (labels_in(tmp_path / x / name / "C02_s1.tif") for x in ("whole", "tiled"))
        assert egsis.score_objects(cut, whole).f1 == 1
        assert np.array_equal(whole > 0, cut > 0)
        assert name == "foci" or np.array_equal(whole, cut)


def test_a_corrected_nucleus_takes_its_cell_and_its_foci_along(project, tmp_path):
    with_foci(project, inside=True)
    project.grow("cells", "nuclei", distance=6)
    nuclei, cells = project.objects("B02_s1"), project.objects("B02_s1", "cells")
    gone, doubtful = cells.labels[CENTRES][[4, 0]].tolist()
    nuclei.delete(gone)
    cells.delete(doubtful)
    assert set(cells.table()["id"]) == set(nuclei.table()["id"]) - {doubtful}
    assert len(project.objects("B02_s1", "foci").table()) == FOCI.sum() - FOCI[4]
    assert nuclei.table().set_index("id")["cells_area"].isna().to_dict()[doubtful]
    with pytest.raises(egsis.InputError, match="parents instead"):
        cells.add((56, 56))


def test_cells_on_an_image_whose_nuclei_were_never_shown_keep_their_ids(project, tmp_path):
    project.grow("cells", "nuclei", distance=6)
    project.objects("C02_s1", "cells").done = True
    out = run(project, tmp_path)
    nuclei, cells = labels_in(out / "C02_s1.tif"), labels_in(out / "cells/C02_s1.tif")
    assert np.array_equal(cells * (nuclei > 0), nuclei)


def test_phenotypes_from_a_few_examples_hold_on_control_wells(project, tmp_path):
    nuclei = project.objects("B02_s1")
    ids = nuclei.labels[CENTRES]
    for name, chosen in (("nuclear", ids[[0, 2]]), ("excluded", ids[[1, 3]])):
        nuclei.set_class(chosen.tolist(), project.add_class(name))
    assert nuclei.table()["class"].tolist().count("object") == 5
    project.use_phenotypes()
    table = read_csv(run(project, tmp_path, "--outlines", tmp_path / "all.json") / "objects.csv")
    for name, (ratios, _) in WELLS.items():
        wanted = np.where(np.broadcast_to(ratios, 9) > 1, "nuclear", "excluded")
        assert in_order(table, name)["class"].tolist() == wanted.tolist()
    assert table["probability"].between(0.5, 1).all()
    again = egsis.open_project()
    again.open_folder(tmp_path / "plate")
    again.import_outlines(tmp_path / "all.json")
    assert set(again.objects("C02_s1").table()["class"]) == {"nuclear"}
    project.use_phenotypes(on=False)
    assert nuclei.table()["class"].tolist().count("object") == 5


def test_a_class_that_the_user_sets_goes_before_a_threshold(project):
    nuclei = project.objects("B02_s1")
    project.add_class("bright")
    project.set_threshold("bright", "intensity_mean_protein", low=700)
    nuclei.set_class(int(nuclei.labels[CENTRES][0]), "object")
    assert (nuclei.table()["class"] == "bright").sum() == 3


def test_a_threshold_keeps_its_unit_whatever_the_table_has(project):
    project.add_class("large")
    project.set_threshold("large", "area (µm²)", low=50)
    assert set(project.objects("B02_s1").table(unit="mm")["class"]) == {"large"}
    project.set_threshold("large", "area", low=300)
    assert set(project.objects("B02_s1").table(unit="pixel")["class"]) == {"object"}
    project.set_pixel_size(1000, "nm")
    assert set(project.objects("B02_s1").table()["class"]) == {"large"}
    project.set_threshold("large", "area (µm²)", low=600)
    assert set(project.objects("B02_s1").table()["class"]) == {"object"}


def test_a_missing_column_fails_the_image_by_name(project):
    project.add_class("bright")
    project.set_threshold("bright", "intensity_mean_GFP", low=700)
    with pytest.raises(egsis.InputError, match=r"intensity_mean_GFP.*no such column"):
        project.objects("B02_s1").table()


def test_filters_hold_for_run_and_for_the_counts_of_parents(project, tmp_path):
    with_foci(project, inside=True)
    project.set_filter("centroid_x (µm)", high=28, set="foci")
    project.set_filter("centroid_y (µm)", high=56)
    out = run(project, tmp_path)
    counts = in_order(read_csv(out / "objects.csv"), "B02_s1")["foci_count"]
    assert counts.tolist() == [0, 0, 0, 3, 0, 0]
    assert pd.read_csv(out / "summaries/images.csv")["count"].tolist() == [6, 6, 6]
    assert "leave 9 out" in (out / "report.html").read_text("utf-8")


def test_the_plate_map_is_of_the_projects_own_plate_and_a_failed_well_is_not_zero(
    project, tmp_path
):
    (tmp_path / "map.csv").write_text("well,drug\nB2,none\nB3,taxol\n", "utf-8")
    project.use_plate_map(tmp_path / "map.csv")
    (tmp_path / "plate/B03_s1.ome.tif").write_bytes(b"II*\0")
    project.save(tmp_path / "work.egsis")
    with pytest.warns(UserWarning, match="C02|failed.*B03"):
        wells = egsis.open_project(tmp_path / "work.egsis").summaries().wells
    assert wells["drug"].tolist()[:2] == ["none", "taxol"]
    assert wells["status"].tolist() == ["ok", "failed", "ok"]
    assert wells["count"].isna().tolist() == [False, True, False]
    made.write(tmp_path / "other/B02_s1.ome.tif")
    with pytest.warns(UserWarning, match="own plate"):
        project.apply_to_all(tmp_path / "second", images=tmp_path / "other", format="tif")
    assert "drug" not in pd.read_csv(tmp_path / "second/summaries/wells.csv")


@pytest.mark.parametrize("inside", [False, "left"])
def test_regions_on_a_coarser_level_give_counts_and_densities(tmp_path, inside):
    path, image = tmp_path / "slide.ome.tif", made.field()[0]
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(image, subifds=1, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
        file.write(image[::2, ::2], subfiletype=1)
    project = egsis.open_project()
    nuclei = project.objects(name := project.add_image(path))
    nuclei.choose(job="classify", objects=True)
    nuclei.paint(made.nucleus_dabs())
    project.add_set("tissue")
    own = project.objects(name, "tissue")._annotation
    coarse = with_window(own, own.image.whole(1, None))
    project._own.move(coarse)
    regions = np.where(np.indices((84, 84))[1] < 28, 1, 2) * (np.indices((84, 84))[0] < 56)
    tissue = project.objects(f"{name}, region", "tissue")
    tissue.import_labels(regions, project.add_class("right"))
    tissue.set_class(1, project.add_class("left"))
    project.relate("objects", "tissue", inside=inside)
    table = read_csv(run(project, tmp_path) / "tissue/objects.csv")
    assert table["objects_count"].tolist() == [2, 0 if inside else 4]
    assert table["objects_per_mm2"][0] == pytest.approx(2 / (0.028 * 0.056))
    assert len(nuclei.table()) == (2 if inside else 9)
    project.apply_to_all(tmp_path / "again", set="objects", format="tif")
    classes = read_csv(tmp_path / "again/objects.csv")["parent_class"].dropna()
    assert sorted(filter(None, classes)) == ["left"] * 2 + ["right"] * (0 if inside else 4)


def test_objects_are_sought_inside_a_class_of_pixels_on_files(project, tmp_path):
    label = project.add_set("bright")
    regions = project.objects("B02_s1", "bright")
    regions.choose(job="classify", objects=False, settings=egsis.Settings(channels="protein"))
    seeds = np.zeros(made.SHAPE, np.uint8)
    seeds[np.isin(made.CELLS, [2, 4]) | (made.Y < 4)], seeds[np.isin(NUCLEI, [1, 3])] = 1, label
    regions.paint(seeds)
    project.relate("nuclei", "bright", inside=True)
    out = run(project, tmp_path)
    assert pd.read_csv(out / "summaries/images.csv")["count"].tolist() == [4, 0, 9]
    assert read_csv(out / "bright/regions.csv")["nuclei_count"].tolist() == [4, 0, 9]


def test_a_time_lapse_has_its_compartments_and_counts_in_each_frame():
    frames = np.array([made.field(counts=counts) for counts in (FOCI, FOCI[::-1])])
    project = egsis.open_project()
    nuclei = project.objects(name := project.add_image(frames, axes="TCYX"))
    nuclei.import_labels(np.array([NUCLEI, NUCLEI]))
    project.grow("rings", "objects", distance=3, ring=True)
    project.find_spots("foci")
    project.relate("foci", "objects")
    project.objects(name, "foci").paint(np.array([made.focus_dabs(4), NUCLEI * 0]))
    table = nuclei.table()
    assert table["foci_count"].tolist() == [*FOCI, *FOCI[::-1]]
    assert table["rings_area"].nunique() == 1


def test_sets_cannot_belong_to_each_other_and_options_follow_renaming_and_undo(project, tmp_path):
    project.grow("rings", "nuclei", distance=3, ring=True)
    project.set_ratio("nc", "area", "rings_area")
    with pytest.raises(egsis.InputError, match="belong to itself"):
        project.relate("nuclei", "rings")
    with pytest.raises(egsis.InputError, match="rings_area"):
        project.remove_set("rings")
    before = project.objects("B02_s1").table()["nc"]
    project.rename_set("rings", "rims")
    project.rename_set("nuclei", "cores")
    project.save(tmp_path / "work.egsis")
    assert (
        egsis.open_project(tmp_path / "work.egsis").objects("B02_s1").table()["nc"].equals(before)
    )
    for _ in range(4):
        project.undo()
    assert project.sets == ["nuclei"]
    assert "nc" not in project.objects("B02_s1").table()


def test_freehand_regions_bound_the_search_by_their_class(project):
    project.add_set("regions")
    regions = project.objects("B02_s1", "regions")
    first = regions.draw(
        [(0, 0), (0, 55), (111, 55), (111, 0)], tumour := project.add_class("tumour")
    )
    second = regions.draw([(0, 30), (0, 167), (55, 167), (55, 30)], "regions")
    project.relate("nuclei", "regions", inside="tumour")
    assert regions.table()["pixels"].tolist() == [112 * 56] * 2
    assert project.objects("B02_s1").table()["parent"].tolist() == [first] * 2
    regions.set_class(second, tumour)
    assert regions.table()["nuclei_count"].tolist() == [2, 2]
    with pytest.warns(UserWarning, match="B03_s1, C02_s1|lacks"):
        images = project.summaries().images
    assert images["status"].tolist() == ["ok", "failed", "failed"]
    with pytest.raises(egsis.InputError, match="parent_class"):
        project.use_phenotypes("regions")


def test_objects_from_before_the_growth_are_not_taken_for_cells_of_their_id(project):
    project.add_set("cells")
    project.objects("B02_s1", "cells").draw([(52, 52), (52, 58), (58, 58)], "cells")
    project.grow("cells", "nuclei", distance=2)
    table = project.objects("B02_s1", "cells").table()
    assert table["parent"].tolist() == [0, *range(2, 10)]


def test_workers_give_the_same_tables(project, tmp_path):
    project.grow("cells", "nuclei")
    nuclei = project.objects("B02_s1")
    nuclei.set_class(nuclei.labels[CENTRES][[0, 2]].tolist(), project.add_class("nuclear"))
    nuclei.set_class(nuclei.labels[CENTRES][[1, 3]].tolist(), "object")
    project.use_phenotypes()
    project.apply_to_all(tmp_path / "out", set="nuclei", workers=2)
    pd.testing.assert_frame_equal(read_csv(tmp_path / "out/objects.csv"), project.table())


def test_corrected_foci_outside_the_nuclei_and_those_of_filtered_nuclei_do_not_count(
    project, tmp_path
):
    with_foci(project, inside=True)
    project.grow("rings", "nuclei", distance=3, ring=True)
    nuclei, foci = project.objects("B02_s1"), project.objects("B02_s1", "foci")
    foci.accept(foci.table()["id"].tolist())
    nuclei.delete(int(nuclei.labels[CENTRES][4]))
    project.set_filter("centroid_y", high=56)
    kept, wanted = nuclei.table(), FOCI[[0, 1, 2, 3, 5]].sum()
    with pytest.warns(UserWarning, match="lacks"):
        first = project.summaries("foci").images.iloc[0]
    assert first["count"] == kept["foci_count"].sum() == wanted
    assert first["searched_area"] == pytest.approx(kept["area"].sum())
    with pytest.warns(UserWarning, match=f"lacks {FOCI.sum() - wanted} objects"):
        foci.export(tmp_path / "foci.tif")
    assert len(np.unique(labels_in(tmp_path / "foci.tif"))) == wanted + 1
    with pytest.warns(UserWarning, match="lacks 3 objects"):
        assert project.objects("B02_s1", "rings").table()["id"].tolist() == kept["id"].tolist()


def test_wells_without_work_are_not_segmented_and_a_set_without_dabs_stops_no_other(
    project, tmp_path
):
    project.objects("B02_s1").choose(job="find")
    project.find_spots("spots")
    wells = pd.read_csv(run(project, tmp_path) / "summaries/wells.csv")
    assert wells["status"].tolist() == ["ok", "not segmented", "not segmented"]
    assert wells["count"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize("axes", ["TCYX", "ZCYX"])
def test_a_stack_that_was_never_opened_gets_the_table_of_one_that_was(tmp_path, axes, monkeypatch):
    (tmp_path / "stacks").mkdir()
    for seed, name in enumerate("ab"):
        stack = np.array([made.field(MIXED, seed=seed + 2 * n)[:, :112] for n in range(3)])
        tifffile.imwrite(
            tmp_path / f"stacks/{name}.tif", stack, imagej=True, metadata={"axes": axes}
        )
    project, seeds = egsis.open_project(), np.zeros((2, 3, 112, 168), np.uint8)
    seeds[:, 1] = made.nucleus_dabs()[:112], made.focus_dabs(3)[:112]
    project.open_folder(tmp_path / "stacks")
    nuclei = project.objects("a")
    nuclei.choose(job="classify", objects=True, settings=egsis.Settings(channels="1"))
    nuclei.paint(seeds[0])
    project.find_spots("foci")
    project.relate("foci", "objects", inside=True)
    project.objects("a", "foci").paint(seeds[1])
    project.grow("rings", "objects", distance=3, ring=True)
    ids = nuclei.labels.squeeze()[1, CENTRES[0][:6], CENTRES[1][:6]]
    nuclei.set_class(ids[[0, 4]].tolist(), project.add_class("nuclear"))
    nuclei.set_class(ids[[1, 3]].tolist(), "object")
    project.use_phenotypes()
    monkeypatch.setitem(tiled._TILES, 3, (2, 79, 89))
    table = project.table().query("image == 'b'").reset_index(drop=True)
    pd.testing.assert_frame_equal(table, project.objects("b").table(), check_dtype=False)
    first = in_order(table.drop_duplicates("id"), "b")
    assert first["class"].eq("nuclear").tolist() == (MIXED[:6] > 1).tolist()
    assert first["foci_count"].tolist() == FOCI[:6].tolist()
