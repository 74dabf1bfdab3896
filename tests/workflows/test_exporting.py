"""Exports of one image and of a whole project, read back as other programs read them."""

import json
from collections import Counter
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.units import table_unit
from napari_egsis.workflows.importing.outlines import import_outlines
from tests.plugin.crowd import CENTRES, DISKS, crowd, dabs
from tests.support import exif, save

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
LABELS = np.zeros((20, 30), np.uint16)
LABELS[:2, :3], LABELS[5:10, 10:14], LABELS[12:15, 20:24] = 4, 9, 700
CLASSES = np.select([LABELS == 9, LABELS > 0], [2, 1])
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("id", "<u2")])


def annotate(project, name):
    own = project.objects(name)
    own.import_labels(LABELS)
    own.set_class(9, "dog")
    return own


def photograph(path):
    return save(
        path,
        np.random.default_rng(list(f"{path.parent.name}{path.name}".encode())).integers(
            0, 255, (20, 30), np.uint8
        ),
    )


@pytest.fixture
def photos(tmp_path):
    """Of four photographs, b and c have objects, d is done without any, and e was never opened."""
    for name in "bcde":
        photograph(tmp_path / f"photos/{name}.png")
    project = egsis.open_project()
    project.open_folder(tmp_path / "photos")
    project.add_class("dog")
    for name in "bc":
        annotate(project, name)
    done = replace(project.objects("d")._annotation, done=True)
    project._own.change("done", {done.id: done})
    return project


def exported(project, path, **options):
    with pytest.warns(UserWarning, match="no objects in the set 'objects': 'e'"):
        return project.export(path, **options)


def coco_ids(path):
    file = COCO(path)
    images = {one["file_name"]: one["id"] for one in file.imgs.values()}
    return images, {(one["image_id"], one["object_id"]): one["id"] for one in file.anns.values()}


def test_one_coco_file_has_ids_that_last_and_comes_back_unchanged(photos, tmp_path):
    file = COCO(exported(photos, path := tmp_path / "all.json"))
    assert {n: one["name"] for n, one in file.cats.items()} == {1: "object", 2: "dog"}
    images, objects = coco_ids(path)
    assert (list(images), len(objects)) == (["b.png", "c.png", "d.png"], 6)
    drawn = sum(file.annToMask(x) * x["category_id"] for x in file.imgToAnns[images["c.png"]])
    np.testing.assert_array_equal(drawn, CLASSES)
    (again := egsis.open_project()).open_folder(tmp_path / "photos")
    import_outlines(again._own, [path])
    np.testing.assert_array_equal(again.objects("c").labels, LABELS)

    photograph(tmp_path / "photos/a.png")
    photos.open_folder(tmp_path / "photos")
    annotate(photos, "a")
    photos.objects("b").delete(4)
    more_images, more_objects = coco_ids(exported(photos, path))
    del objects[images["b.png"], 4]
    assert images.items() < more_images.items()
    assert objects.items() < more_objects.items()


def test_images_in_several_folders_are_found_by_their_file_names(tmp_path):
    project = egsis.open_project()
    for folder in ("x", "y"):
        name = project.add_image(photograph(tmp_path / folder / "a.png"))
        project.objects(name).import_labels(np.roll(LABELS, ord(folder), axis=1))
    images, _ = coco_ids(project.export(tmp_path / "all.json"))
    assert list(images) == ["x/a.png", "y/a.png"]


def test_a_saved_project_is_exported_without_holding_its_images(photos, tmp_path):
    photos.save(tmp_path / "a.egsis")
    again = egsis.open_project(tmp_path / "a.egsis")
    assert len(read_csv(exported(again, tmp_path / "all.csv"))) == 6
    assert [one.image.pixels.levels for one in again._own.annotations] == [None] * 3


@pytest.mark.parametrize("ending", [".png", ".tif", ".nii.gz"])
def test_masks_have_background_0_and_a_file_per_image(photos, tmp_path, ending):
    read = {".png": Image.open, ".tif": tifffile.imread}.get(
        ending, lambda path: nibabel.load(path).get_fdata().T
    )
    for mask, expected in (("instances", LABELS), ("classes", CLASSES), ("result", CLASSES + 1)):
        folder = exported(photos, tmp_path / f"{mask}{ending}", mask=mask)
        assert sorted(path.name for path in folder.glob(f"?{ending}")) == [
            n + ending for n in "bcd"
        ]
        np.testing.assert_array_equal(read(tmp_path / mask / f"c{ending}"), expected)
        photos.objects("c").export(one := tmp_path / f"c{ending}", mask=mask)
        np.testing.assert_array_equal(read(one), expected)
    for names in ("classes/classes.csv", "c_classes.csv"):
        rows = read_csv(tmp_path / names).values.tolist()
        assert rows == [[0, "background"], [1, "object"], [2, "dog"]]


def test_geojson_has_the_finite_numbers_of_each_frames_row(tmp_path):
    image, project = (
        np.where(LABELS == 4, np.nan, np.ones((2, 20, 30)) * [[[1]], [[2]]]),
        egsis.open_project(),
    )
    own = project.objects(project.add_image(image, axes="TYX", spacing=(0.5, 0.5), unit="um"))
    own.import_labels(np.array([LABELS, LABELS]))
    own.export(path := tmp_path / "a.geojson", unit="nm")
    features = json.loads(path.read_text(), parse_constant=pytest.fail)["features"]
    rows = [one["properties"]["measurements"] for one in features]
    assert [row.get("intensity_mean") for row in rows] == [None, 1, 1, None, 2, 2]
    assert (rows[1]["id"], rows[1]["area (nm²)"]) == (9, pytest.approx(5e6))


@pytest.mark.parametrize("mirrored", [False, True])
def test_meshes_are_closed_and_lie_in_the_scanners_space(tmp_path, mirrored):
    labels = np.zeros((10, 20, 30), np.uint8)
    labels[:8, :10, :12], labels[2:8, 10:18, :12] = 3, 5  # They touch each other and the border.
    affine = np.diag([-0.5 if mirrored else 0.5, 1, 2, 1])
    affine[:3, 3] = 100, 0, 0
    scan = nibabel.Nifti1Image(labels.T * 7, affine)
    scan.header.set_xyzt_units("mm")
    nibabel.save(scan, tmp_path / "scan.nii")
    project = egsis.open_project()
    project.objects(project.add_image(tmp_path / "scan.nii")).import_labels(labels)
    content = project.export(tmp_path / "a.stl").read_bytes()
    triangles = np.frombuffer(content, TRIANGLE, offset=84)
    assert int.from_bytes(content[80:84], "little") == len(triangles)
    assert content[:80].split()[1:] == [b"unit=millimeter", b"SPACE=RAS"]
    edges = Counter(
        (tuple(one[n - 1]), tuple(one[n]))
        for one in triangles["corners"].tolist()
        for n in range(3)
    )
    assert all(count == edges[b, a] == 1 for (a, b), count in edges.items())
    for number in (3, 5):
        corners = triangles["corners"][triangles["id"] == number].astype(float)
        assert np.linalg.det(corners).sum() / 6 == pytest.approx(np.sum(labels == number), rel=0.05)
    ends = (94.25, 100.25) if mirrored else (99.75, 105.75)
    assert (corners[..., 0].min(), corners[..., 0].max()) == pytest.approx(ends, abs=0.01)


def test_an_outline_counts_as_keep_would_keep_it(tmp_path):
    project = egsis.open_project()
    own = project.objects(project.add_image(crowd(), name="a"))
    own.box((4, 4), (28, 28))
    own.keep()
    own.box((4, 36), (28, 60), project.add_class("dog"))
    tables = own.table(), project.table()
    project.export(tmp_path / "a.tif")
    project.apply_to_all(tmp_path / "out", format="tif")
    assert len(own.records) == 1
    own.keep()
    assert own.table()["class"].tolist() == ["object", "dog"]
    for table in tables:
        assert (
            table[["id", "class", "pixels"]].values.tolist()
            == own.table()[["id", "class", "pixels"]].values.tolist()
        )
    for name in ("a.tif", "out/a.tif"):
        np.testing.assert_array_equal(open_source(tmp_path / name).read(), own.labels)
    own.paint(2 * DISKS[2])
    for read in (own.table, project.table):
        with pytest.warns(UserWarning, match="The marks have no outline yet"):
            assert len(read()) == 2


def test_regions_have_a_row_per_class_in_the_chosen_unit(tmp_path):
    classes = np.ones((4, 20, 30), np.uint8)
    classes[:, :10, :15], classes[:, 10:, :6] = 2, 3
    project = egsis.open_project()
    own = project.objects(project.add_image(classes * 50, axes="ZYX", spacing=(5, 2, 2), unit="mm"))
    own.choose(job="regions")
    own.paint(classes)
    for table in (own.table(unit="ml"), project.table(unit="ml")):
        found = table[["id", "volume", "share", "intensity_mean"]].to_numpy()
        np.testing.assert_allclose(found, [[2, 12, 0.25, 100], [3, 4.8, 0.1, 150]])
        assert table.loc[0, ["unit", "volume_unit"]].tolist() == ["centimeter", "ml"]
    assert own.table(unit="mm³")["volume"].tolist() == pytest.approx([12000, 4800])
    project.rename_class(1, "stroma")
    assert own.table()["share"].sum() == pytest.approx(1)
    file = COCO(project.export(tmp_path / "a.json"))
    areas = {
        one["name"]: sum(x["area"] for x in file.loadAnns(file.getAnnIds(catIds=[n])))
        for n, one in file.cats.items()
    }
    assert areas == {"stroma": 1560, "object": 600, "class 3": 240}


@pytest.mark.parametrize("objects", [True, False])
def test_unopened_images_are_exported_as_apply_to_all_writes_them(tmp_path, objects):
    for number, disks in enumerate((DISKS, DISKS[:3], [np.zeros_like(DISKS[0])])):
        save(tmp_path / f"plate/{'abc'[number]}.tif", crowd(number, disks))
    project = egsis.open_project()
    project.open_folder(tmp_path / "plate")
    project.objects("a").choose(job="classify", objects=objects)
    project.objects("a").paint(dabs())
    project.apply_to_all(tmp_path / "out", format="tif")
    file, table = COCO(project.export(tmp_path / "all.json")), project.table()
    masks = project.export(tmp_path / "masks.png", mask="classes")
    assert table.equals(read_csv(tmp_path / "out" / ("objects.csv" if objects else "regions.csv")))
    assert len(file.imgs) == 3
    for image in file.imgs.values():
        labels = open_source(tmp_path / "out" / image["file_name"]).read()
        labels = labels if objects else labels * (labels > 1)
        drawn = sum(file.annToMask(x) * x["object_id"] for x in file.imgToAnns[image["id"]])
        np.testing.assert_array_equal(drawn, labels)
        mask = Image.open(masks / image["file_name"].replace("tif", "png"))
        np.testing.assert_array_equal(mask, labels > 0)
        assert bool(labels[CENTRES[0]]) == (image["file_name"] != "c.tif")
    if not objects:  # A class that an image lacks has a row too, so that means over images hold.
        assert table.loc[2, ["image", "area", "share"]].tolist() == ["c", 0, 0]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("photos.png", {}, "holds one of the project's images"),
        ("photos/e.png", {}, "holds one of the project's images"),
        ("earlier.xlsx", {}, "names no format"),
        ("earlier.json", {"mask": "classes"}, "cannot hold a mask"),
        ("earlier.csv", {"unit": "acre"}, "no unit for the table"),
        ("earlier.csv", {"unit": "mm"}, "no pixel size"),
        ("earlier.stl", {}, "Meshes need 3D objects"),
    ],
)
def test_a_refusal_changes_no_file(photos, tmp_path, name, options, cause):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    (tmp_path / "earlier.csv").write_bytes(b"earlier")
    before = files()
    with pytest.raises(egsis.InputError, match=cause):
        photos.export(tmp_path / name, **options)
    assert files() == before


def test_earlier_files_in_the_folder_are_named(photos, tmp_path):
    exported(photos, tmp_path / "rois.zip")
    photos.remove_image("c")
    with pytest.warns(UserWarning, match="left out|earlier") as said:
        photos.export(tmp_path / "rois.zip")
    assert "The folder also has earlier files: 'c.zip'." in [str(one.message) for one in said]


def test_units_are_read_as_people_write_them():
    words = ("um", "µm²", "mm^3", "microns", "Millimetres", "uL", "μl", "mL", "px", "m")
    lengths = ["micrometer"] * 2 + ["millimeter", "micrometer", "millimeter"]
    assert list(map(table_unit, words)) == [*lengths, "µl", "µl", "ml", "pixel", "meter"]


@pytest.mark.parametrize("axes", ["rotated RGB", "TCYX", "ZYX"])
def test_opening_an_image_changes_nothing_in_its_export(tmp_path, axes):
    seeds = dabs() if axes == "rotated RGB" else np.array([dabs(), 0 * dabs()])
    (plate := tmp_path / "plate").mkdir()
    for number, name in enumerate("ab"):
        image = crowd(number).astype(np.uint8)
        if axes == "rotated RGB":
            save(plate / f"{name}.png", np.dstack([image, image // 2, image]), exif=exif(6))
        else:
            image = np.broadcast_to(image, (2,) * (len(axes) - 2) + image.shape)
            tifffile.imwrite(plate / f"{name}.tif", image, imagej=True, metadata={"axes": axes})
    project = egsis.open_project()
    project.open_folder(plate)
    project.objects("a").choose(job="classify", objects=True)
    project.objects("a").paint(seeds)

    def written():
        coco, folder = (project.export(tmp_path / name) for name in ("a.json", "a.geojson"))
        mask = open_source(project.export(tmp_path / "a.tif") / "b.tif").squeezed()
        return (
            coco.read_text(),
            (folder / "b.geojson").read_text(),
            mask.names,
            mask.read().tolist(),
        )

    before = written()
    assert project.objects("b").labels.any()
    assert written() == before
