"""Outlines come back as they went out, onto the right images, and as one change."""

import numpy as np
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Status
from napari_egsis.errors import InputError
from napari_egsis.io.source.image import Source
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Document
from napari_egsis.project.edits.importing import import_objects
from napari_egsis.project.images import Pixels, ProjectImage
from napari_egsis.workflows.importing.outlines import import_outlines
from tests.outline_files import SIZE, boxes_on, coco, feature, photographs, write
from tests.support import exif, save

NAMES = ['Zelle "ä" 🦠/=1+1', "007", " a: b\\n\n", "true"]
STACKS = {"ZYX": (3,), "TYX": (3,), "CYX": (2,), "TZYX": (2, 3), "TCYX": (3, 2), "TZCYX": (2, 3, 2)}


def opened(folder):
    project = egsis.open_project()
    project.open_folder(folder)
    return project


def imported(project, *paths, **options):
    return import_outlines(project._own, paths, **options)


def areas(project):
    work = project._own.annotations
    return {one.image.name: int(np.count_nonzero(one.objects.labels.read())) for one in work}


def classes_of(project, name):
    records = project.objects(name).records
    return dict(zip(records["id"], records["class"], strict=True))


def random_labels(rng, shape):
    """Noise has holes, single pixels, contacts at corners, and objects of many pieces."""
    labels = rng.choice([0, 1, 2, 9, 70000], shape, p=rng.dirichlet([1, 3, 1, 1, 1]))
    labels[..., :3, :4], labels[..., -1, -1] = 300, 5
    return labels


@pytest.mark.parametrize("ending", [".json", ".geojson", ".zip"])
@pytest.mark.parametrize(("seed", "kind"), list(enumerate([*range(1, 9), *STACKS])))
def test_export_and_import_give_the_same_pixels_ids_and_classes(tmp_path, ending, seed, kind):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 255, (*STACKS.get(kind, ()), *rng.integers(6, 14, 2)), np.uint8)
    if kind in STACKS:
        tifffile.imwrite(image := tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": kind})
    else:
        image = save(tmp_path / "a.jpg", pixels, exif=exif(kind))
    first, second = opened(image), opened(image)
    objects = first.objects("a")
    objects.import_labels(random_labels(rng, objects.labels.shape))
    for name in NAMES:
        first.add_class(name)
    for number in classes_of(first, "a"):
        objects.set_class(number, str(rng.choice(["object", *NAMES])))
    objects.export(path := tmp_path / f"out{ending}")
    assert "left out" not in imported(second, path)
    np.testing.assert_array_equal(second.objects("a").labels, objects.labels)
    assert classes_of(second, "a") == classes_of(first, "a")
    assert set(second.objects("a").records["status"]) == {Status.ACCEPTED}
    if ending == ".json":
        second.objects("a").export(again := tmp_path / "again.json")
        assert (second.classes, again.read_bytes()) == (first.classes, path.read_bytes())


def test_many_images_are_one_change_and_their_pixels_are_not_held(tmp_path):
    photographs(tmp_path, "cat.png", "Café.PNG", "dog.png", "empty.png", "unlisted.png")
    names = "C:\\data\\cat.png", "JPEGImages/cafe\u0301.jpg", "./dog.png", "lost.png", "empty.png"
    content = boxes_on(*names, categories=("cell", "background"))
    content["annotations"].pop()
    project = opened(tmp_path)
    project.add_class("other"), project.add_class("cell")
    said = imported(project, write(tmp_path / "all.json", content))
    assert said.startswith("Imported 3 objects onto 4 images.")
    assert "marked as done: 'empty'. No image fits 'lost.png'" in said
    assert "(3 on 'cat', 'Café', 'dog') became rectangles" in said
    assert areas(project) == {"cat": 1, "Café": 2, "dog": 3, "empty": 0}
    assert [one.image.name for one in project._own.annotations if one.done] == ["empty"]
    assert all(one.image.pixels.levels is None for one in project._own.annotations)
    assert list(project.classes.values())[2:] == ["other", "cell", "background (imported)"]
    project.save(tmp_path / "a.egsis")
    assert egsis.open_project(tmp_path / "a.egsis").objects("dog").table()["class"][0] == "cell"
    project.undo()
    assert (areas(project), len(project.classes)) == ({}, 4)


def test_one_mismatch_among_many_changes_nothing(tmp_path):
    photographs(tmp_path, "cat.png", "dog.png")
    content, project = boxes_on("cat.png", "dog.png"), opened(tmp_path)
    content["images"][1]["width"] = 99
    with pytest.raises(InputError, match="99 × 20 pixels, but 'dog' is 30 × 20"):
        imported(project, write(tmp_path / "all.json", content))
    assert (areas(project), len(project.classes), project._own.undoable) == ({}, 2, None)


def test_files_of_single_images_are_matched_by_name(tmp_path):
    photographs(tmp_path, "cat.png", "cat_big.png", "dog.png", "owl.png")
    labelme = {"shapes": [{"label": "x", "points": [[0, 0], [5, 1]], "shape_type": "rectangle"}]}
    files = {
        "cat.png.geojson": feature(0, 0, 1, 1),
        "cat_big.geojson": feature(0, 0, 2, 1),
        "dog-nuclei.geojson": feature(0, 0, 1, 1),
        "dog_cells.geojson": feature(0, 5, 2, 6),
        "dog_2.geojson": feature(0, 0, 9, 9),
        "renamed.json": labelme | {"imagePath": "..\\images\\owl.png"},
    }
    project = opened(tmp_path)
    paths = [write(tmp_path / name, content) for name, content in files.items()]
    assert "No image fits 'dog_2.geojson'" in imported(
        project, *paths, label=project.add_class("y")
    )
    assert areas(project) == {"cat": 1, "cat_big": 2, "dog": 3, "owl": 5}
    assert (classes_of(project, "dog"), classes_of(project, "owl")) == ({1: "y", 2: "y"}, {1: "x"})


def test_folders_tell_equal_names_apart(tmp_path):
    project = egsis.open_project()
    for folder in ("train", "val"):
        project.add_image(photographs(tmp_path / folder, "a.png")[0])
    said = imported(project, write(tmp_path / "b.json", boxes_on("val/a.png", "train/a.png")))
    assert areas(project) == {"a": 2, "a (2)": 1}
    assert "No image" not in said
    with pytest.raises(InputError, match=r"fits both 'a' and 'a \(2\)'"):
        imported(project, write(tmp_path / "b.json", boxes_on("a.png")))
    with pytest.raises(InputError, match=r"Both 'x/a\.png' and 'y/a\.png' fit the image 'a'"):
        imported(
            opened(tmp_path / "val"), write(tmp_path / "b.json", boxes_on("x/a.png", "y/a.png"))
        )


def test_a_file_for_another_image_needs_the_image_to_be_named(tmp_path):
    project = opened(photographs(tmp_path, "cat.png")[0])
    path = write(tmp_path / "b.json", boxes_on("dog.png"))
    with pytest.raises(InputError, match=r"No image fits 'dog\.png'.*'cat'"):
        imported(project, path)
    imported(project, path, image="cat")
    said = imported(project, write(tmp_path / "c.geojson", feature(0, 0, 4, 1)))
    assert "earlier objects of 'cat' were replaced" in said
    assert areas(project) == {"cat": 4}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "no outlines in a.json"),
        (
            coco({"segmentation": [[1, 1]], "image_id": 2}, images=("a.png", "b.png")),
            r"Nothing.*Points.*1 on 'b'",
        ),
    ],
)
def test_a_file_without_areas_erases_nothing(tmp_path, content, cause):
    project = opened(photographs(tmp_path, "a.png", "b.png")[0].parent)
    project.objects("a").import_labels(np.ones(SIZE, int))
    with pytest.raises(InputError, match=cause):
        imported(project, write(tmp_path / "a.json", content))
    assert areas(project) == {"a": 600}


def test_the_files_of_a_time_lapse_are_its_frames(tmp_path):
    names = [f"cells_t{number:03}.png" for number in (1, 2, 3)]
    photographs(tmp_path, *names)
    said = imported(project := opened(tmp_path), write(tmp_path / "a.json", boxes_on(*names[::-1])))
    assert np.count_nonzero(project.objects("cells").labels, axis=(1, 2)).tolist() == [3, 2, 1]
    assert "Their ids change between frames" in said
    assert "no frame" not in said


def test_the_sets_of_an_image_share_it(tmp_path):
    project, path = opened(photographs(tmp_path, "a.png")[0]), tmp_path / "a.geojson"
    label = project.add_set("nuclei")
    imported(project, write(path, feature(0, 0, 4, 4)))
    imported(project, write(path, feature(1, 1, 2, 2)), set_name="nuclei")
    cells, nuclei = project._own.annotations
    assert (cells.image, nuclei.set_name) == (nuclei.image, "nuclei")
    assert (cells.objects.rows[1].class_id, nuclei.objects.rows[1].class_id) == (2, label)


def test_a_slide_takes_outlines_in_a_region_of_a_coarser_level(tmp_path):
    levels = tuple(np.broadcast_to(np.uint8(0), (side, side)) for side in (40000, 10000))
    image = ProjectImage.of(Source.of(levels[0]), "slide")
    image.pixels, project = Pixels.of(levels), Document()
    region = Annotation.blank([image], Grid(1, ((100, 110), (200, 210)), None))
    elsewhere = Annotation.blank([image], Grid(1, ((0, 1), (0, 1)), None))
    objects = import_objects(elsewhere, np.ones((1, 1), int), 2, "")[0].objects
    window = region.grid.labels_window
    project.add(region.with_result(region.result, objects.seen_through(window)))
    shapes = [feature(804, 408, 812, 412, measurements={"id": 1}), feature(0, 0, 90, 90)]
    path = write(tmp_path / "slide.geojson", shapes)
    with pytest.raises(InputError, match="choose a region"):
        import_outlines(project, [path])
    said = import_outlines(project, [path], image="slide, region")
    assert "outside the chosen region (1)" in said
    labels = project.annotations[0].objects.labels
    assert (np.argwhere(labels.read() == 2).tolist(), labels.ids) == ([[2, 1], [2, 2]], {1, 2})


@pytest.mark.parametrize("ending", [".json", ".geojson", ".zip"])
def test_a_whole_project_comes_back_unchanged(tmp_path, ending):
    folder, rng = tmp_path / "images", np.random.default_rng(0)
    photographs(folder, "cat.png", "empty.png")
    save(folder / "turned.jpg", np.zeros(SIZE, np.uint8), exif=exif(6))
    with tifffile.TiffWriter(folder / "two.ome.tif", ome=True) as tiff:
        for shape in ((2, 8, 9), (3, 7, 7)):
            tiff.write(
                np.zeros(shape, np.uint8), photometric="minisblack", metadata={"axes": "ZYX"}
            )
    first, second = opened(folder), opened(folder)
    first.rename_class("object", "first")
    kinds = list(map(first.add_class, NAMES))
    first.remove_class(kinds.pop(1))
    imported(first, write(tmp_path / "in.json", coco(images=["empty.png"], categories=())))
    for name in sorted(set(first.images) - {"empty"}):
        objects = first.objects(name)
        objects.import_labels(random_labels(rng, objects.labels.shape))
        for number in classes_of(first, name):
            objects.set_class(number, int(rng.choice(kinds)))
    path = first.export(tmp_path / f"out{ending}")
    assert "left out" not in imported(second, *(path.iterdir() if path.is_dir() else [path]))
    assert len(first.images) == len(second._own.annotations) == 5
    for name in first.images:
        np.testing.assert_array_equal(second.objects(name).labels, first.objects(name).labels)
        assert classes_of(second, name) == classes_of(first, name)
    if ending == ".json":
        assert second.export(tmp_path / "again.json").read_bytes() == path.read_bytes()
        assert second.classes == first.classes
