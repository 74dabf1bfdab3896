"""Files as CVAT, labelme, QuPath and ImageJ write them, checked against the formats' libraries."""

import base64
import io
import json
import zipfile

import numpy as np
import pycocotools.mask
import pytest
import shapely
from PIL import Image
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_egsis.errors import InputError
from napari_egsis.io.outlines.outline import Extent
from napari_egsis.io.outlines.reading.drawing import Category, Note
from napari_egsis.io.outlines.reading.files import read_outlines
from napari_egsis.io.outlines.reading.painting import paint
from tests.outline_files import SIZE, box, coco, feature, write
from tests.support import upright

Y, X = np.indices(SIZE) + 0.5


@pytest.fixture
def read(tmp_path):
    def painted(content, name="a.json", stack=(1, 1), **extent):
        shape = (*stack, *SIZE)
        drawings = [(one, None) for one in read_outlines(write(tmp_path / name, content))]
        edges = [np.arange(length + 1) for length in shape]
        found = paint(drawings, Extent("a.png", shape, **extent), edges)
        found.labels, found.notes = found.labels.squeeze(), +found.notes
        return found

    return painted


def inside(geometry):
    return shapely.contains_xy(geometry, X, Y)


def zipped(members):
    with zipfile.ZipFile(encoded := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member if isinstance(member, bytes) else member.tobytes())
    return encoded.getvalue()


def rectangle(left=2, top=3, right=12, bottom=9, roitype=ROI_TYPE.RECT, **fields):
    return ImagejRoi(roitype=roitype, left=left, top=top, right=right, bottom=bottom, **fields)


def test_polygons_with_fractions_cover_the_centres_inside(read):
    rng = np.random.default_rng(0)
    for _ in range(20):
        ring = rng.uniform(-3, (33, 23), (7, 2))
        labels = read(coco({"segmentation": [ring.ravel().tolist()]})).labels
        np.testing.assert_array_equal(labels, inside(shapely.Polygon(ring)))


def test_a_centre_on_an_edge_belongs_to_one_of_two_neighbours(read):
    halves = [{"segmentation": [ring]} for ring in ([0, 0, 4, 0, 4, 4], [0, 0, 4, 4, 0, 4])]
    found = read(coco(*halves))
    np.testing.assert_array_equal(found.labels[:4, :4], 1 + np.tri(4))  # As ImageJ fills them.
    assert not found.notes


def test_the_polygons_of_one_coco_annotation_add_up(read):
    rings = [np.ravel(box(1, 1, 9, 9)).tolist(), np.ravel(box(4, 4, 12, 6)).tolist()]
    union = shapely.box(1, 1, 9, 9) | shapely.box(4, 4, 12, 6)
    np.testing.assert_array_equal(read(coco({"segmentation": rings})).labels, inside(union))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99, 1])
def test_compressed_run_lengths(read, share):
    mask = np.random.default_rng(0).random(SIZE) < share
    encoded = pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))
    found = read(coco({"segmentation": encoded | {"counts": encoded["counts"].decode()}}))
    np.testing.assert_array_equal(found.labels, mask)


def test_what_cvat_exports(read):
    runs = {"size": SIZE, "counts": [21, 2, 577]}
    content = coco(
        {"segmentation": runs, "iscrowd": 1},
        {"segmentation": [], "bbox": [4.0, 5.0, 3.0, 2.0], "category_id": 0},
        {"segmentation": [], "bbox": [12, 8, 14, 4], "attributes": {"rotation": 30.0}},
        {"segmentation": [], "bbox": [0, 0, 9, 9], "keypoints": [0, 0, 2, 9, 9, 2]},
        size=(0, 0),
    )
    turned = shapely.affinity.rotate(shapely.box(12, 8, 26, 12), 30)
    expected = 3 * inside(turned)
    expected[1:3, 1], expected[5:7, 4:7] = 1, 2
    np.testing.assert_array_equal((found := read(content)).labels, expected)
    assert found.class_names == {1: "cell", 2: "", 3: "cell"}
    assert found.notes == {Note.CROWD: 1, Note.BOX: 2, Note.NO_AREA: 1}


def test_what_labelme_exports_as_coco(read, tmp_path):
    content = coco(
        {"segmentation": [[2, 3, 12, 9]], "area": 77},
        {"segmentation": [[0, 0, 30, 20]], "area": 330},
        {"segmentation": [[5, 5]], "area": 97},
    )
    content["categories"].insert(0, {"id": 0, "name": "_background_"})
    found = read(content)
    np.testing.assert_array_equal(found.labels, inside(shapely.box(2, 3, 12, 9)))
    assert found.notes == {Note.NO_AREA: 2}
    assert read_outlines(tmp_path / "a.json")[0].categories == {"cell": Category(1)}


def test_categories_may_count_from_0(tmp_path):
    content = coco({"bbox": [0, 0, 1, 1], "category_id": 0})
    content["categories"].append({"id": 0, "name": "first"})
    (drawing,) = read_outlines(write(tmp_path / "a.json", content))
    assert drawing.categories == {"first": Category(1), "cell": Category(2)}


def test_what_labelme_saves(read):
    mask = np.array([[1, 0, 1], [1, 1, 0]], np.uint8)
    Image.fromarray(mask).save(encoded := io.BytesIO(), "PNG")
    shapes = [
        {"label": "a", "points": box(0, 0, 2, 2), "group_id": 0},
        {"label": "b", "points": [[20, 10], [23, 14]], "shape_type": "circle", "group_id": 0},
        {"label": "a", "points": [[8, 3], [5, 1]], "shape_type": "rectangle", "group_id": 0},
        {"label": "a", "points": [[3, 15], [5, 16]], "shape_type": "mask", "group_id": None},
        {"label": "c", "points": box(1, 1, 9, 9), "shape_type": "linestrip"},
    ]
    shapes[3]["mask"] = base64.b64encode(encoded.getvalue()).decode()
    found = read({"shapes": shapes, "imagePath": "a.png", "imageHeight": 20, "imageWidth": 30})
    expected = 2 * (np.hypot(X - 20, Y - 10) <= 5)
    expected[:2, :2], expected[1:3, 5:8], expected[15:17, 3:6] = 1, 1, 3 * mask
    np.testing.assert_array_equal(found.labels, expected)
    assert (found.class_names, found.notes) == ({1: "a", 2: "b", 3: "a"}, {Note.NO_AREA: 1})


@pytest.mark.parametrize("orientation", range(1, 9))
def test_coco_is_upright_and_geojson_is_as_stored(read, orientation):
    stored = inside(shapely.box(2, 3, 12, 9))
    y, x = (shown := upright(stored, orientation)).nonzero()
    bbox = np.array([x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]).tolist()
    for content in (coco({"bbox": bbox}, size=shown.shape), feature(2, 3, 12, 9)):
        np.testing.assert_array_equal(read(content, orientation=orientation).labels, stored)


def test_a_size_can_show_that_coco_ignored_the_rotation(read):
    found = read(coco({"bbox": [2, 3, 10, 6]}), orientation=6)
    np.testing.assert_array_equal(found.labels, inside(shapely.box(2, 3, 12, 9)))
    assert found.notes[Note.STORED] == 1


def test_geojson_in_any_wrapping_and_encoding(read):
    ring = shapely.Point(9, 9).buffer(7.3) - shapely.Point(8, 9).buffer(3.1)
    geometry = (area := ring | shapely.box(20, 2, 25, 6)).__geo_interface__
    one = {"type": "Feature", "geometry": geometry, "properties": None}
    for content in (
        geometry,
        {"type": "GeometryCollection", "geometries": [geometry]},
        [one],
        {"type": "FeatureCollection", "features": [one]},
        json.dumps(one).encode("utf-8-sig"),
        json.dumps(one).encode("utf-16"),
    ):
        np.testing.assert_array_equal(read(content, "a.GeoJSON").labels, inside(area))


def test_what_qupath_exports(read, tmp_path):
    derived = {"names": ["Tumor", "Positive"], "color": [200, 50, 0]}
    old = {"name": "Negative", "colorRGB": -16776961, "parentClass": {"name": "Stroma"}}
    cell = feature(2, 2, 6, 6, classification=derived, objectType="cell")
    cell["nucleusGeometry"] = feature(3, 3, 5, 5)["geometry"]
    later = feature(0, 0, 2, 2, classification=old, measurements=[{"name": "id", "value": 7.0}])
    later["geometry"]["plane"] = {"c": -1, "z": 2, "t": 1}
    point = {"type": "Feature", "geometry": {"type": "MultiPoint", "coordinates": [[1, 1]]}}
    found = read([feature(1, 1, 9, 9, childObjects=[cell]), later, point], stack=(2, 3))
    expected = np.zeros((2, 3, *SIZE))
    expected[0, 0, 1:9, 1:9], expected[0, 0, 2:6, 2:6], expected[1, 2, :2, :2] = 8, 9, 7
    np.testing.assert_array_equal(found.labels, expected)
    assert found.class_names == {7: "Stroma: Negative", 8: "", 9: "Tumor: Positive"}
    assert found.notes == {Note.NUCLEUS: 1, Note.NO_AREA: 1, Note.OVERLAPPED: 1}
    categories = read_outlines(tmp_path / "a.json")[0].categories
    assert [one.color for one in categories.values()] == ["#c83200", "#0000ff"]


def test_the_smaller_shape_gets_shared_pixels_and_every_loss_is_counted(read):
    corners = [(2, 2, 4, 4), (0, 0, 9, 9), (20, 2, 22, 4), (20, 2, 22, 4), (15, 15, 15.2, 15.2)]
    found = read([feature(*own) for own in (*corners, (28, 18, 35, 25))])
    expected = np.zeros(SIZE)
    expected[:9, :9], expected[2:4, 2:4], expected[2:4, 20:22], expected[18:, 28:] = 2, 1, 4, 6
    np.testing.assert_array_equal(found.labels, expected)
    assert set(found.class_names) == {1, 2, 4, 6}
    assert found.notes == dict.fromkeys((Note.OVERLAPPED, Note.HIDDEN, Note.NO_PIXEL, Note.CUT), 1)


def test_a_copied_shape_gets_an_id_of_its_own(read):
    found = read([feature(x, 0, x + 2, 2, measurements={"id": 5}) for x in (0, 4)])
    assert (found.labels[0, [0, 4]].tolist(), found.notes) == ([5, 6], {Note.NEW_ID: 1})


def test_the_shapes_of_imagej(read):
    points = np.array([[2.3, 1.2], [17.6, 4.1], [9.9, 15.7]], np.float32)
    path = [0, 2, 2, 1, 12, 2, 2, 22, 9, 12, 16, 3, 8, 16, 2, 20, 2, 9, 4]
    path += [0, 5, 5, 1, 8, 5, 1, 8, 8, 1, 5, 8, 4]
    composite = rectangle(multi_coordinates=np.array(path, "f4"), shape_roi_size=len(path))
    spline = ImagejRoi.frompoints(np.array(box(10, 5, 20, 15)[:4]))
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    for roi, expected in (
        (rectangle(), inside(shapely.box(2, 3, 12, 9))),
        (rectangle(roitype=ROI_TYPE.OVAL), np.hypot((X - 7) / 5, (Y - 6) / 3) <= 1),
        (rectangle(rounded_rect_arc_size=4), inside(shapely.box(4, 5, 10, 7).buffer(2))),
        (ImagejRoi.frompoints(points), inside(shapely.Polygon(points))),
    ):
        np.testing.assert_array_equal(read(roi.tobytes(), "a.roi").labels, expected)
    areas = [read(roi.tobytes(), "a.roi").labels.sum() for roi in (composite, spline)]
    assert areas == [178, 148]  # As ImageJ 1.53t fills them.


def test_a_zip_of_the_roi_manager(read):
    members = {
        "set/": b"",
        "set/a.roi": rectangle(0, 0, 2, 2, group=3),
        "set/b.ROI": rectangle(group=3, props='class: 007 "\\x"\nid: 12\n'),
        "set/line.roi": rectangle(roitype=ROI_TYPE.LINE),
        "set/text.roi": rectangle(subtype=ROI_SUBTYPE.TEXT),
        "__MACOSX/set/._a.roi": b"resource fork",
    }
    found = read(zipped(members), "RoiSet.zip")
    assert found.class_names == {12: '007 "\\x"', 13: "group 3"}
    assert found.notes == {Note.NO_AREA: 2}


@pytest.mark.parametrize(
    ("name", "fields", "plane"),
    [
        ("a", {"c_position": 2, "z_position": 3, "t_position": 2}, (1, 2)),
        ("a", {"position": 10}, (1, 1)),
        ("0005-0006-0007", {}, (0, 2)),
        ("0006-0007", {}, (0, 0)),
    ],
)
def test_the_plane_of_a_roi(read, name, fields, plane):
    found = read(rectangle(**fields).tobytes(), f"{name}.roi", stack=(2, 3), channels=2)
    assert np.argwhere(found.labels.any(axis=(2, 3))).tolist() == [list(plane)]
    assert found.notes[Note.NO_PLANE] == (plane == (0, 0))


def runs(counts, size=SIZE):
    return coco({"segmentation": {"size": size, "counts": counts}})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", json.dumps(coco()).encode()[:-30], "is cut off"),
        ("a.json", b"", "it is empty"),
        ("a.json", b"<annotations/>", "it is not JSON"),
        ("a.json", b'{"a": 1,\n b}', "not valid in line 2"),
        ("a.json", {"format": "settings"}, "JSON, but not COCO"),
        ("a.json", [{"image_id": 1, "score": 0.5}], "JSON, but not COCO"),
        ("a.xml", b"", "no file of outlines"),
        ("a.json", coco(size=(40, 60)), "image of 60 × 40 pixels, but 'a.png' is 30 × 20"),
        ("a.json", coco(size=(30, 20)), "Width and height are swapped"),
        ("a.json", coco(size=(10**12, 10**12)), "image of 1,000,000,000,000 ×"),
        ("a.json", coco({"category_id": 9}), "category 9, which the file does not list"),
        ("a.json", coco({"image_id": 9}), "image 9, which the file does not list"),
        ("a.json", {"images": [{"id": 1}], "annotations": []}, "lacks 'file_name'"),
        ("a.json", {"images": 3, "annotations": []}, "wrong kind of value"),
        ("a.json", coco({"segmentation": [[1, 2, 3, 4, 5]]}), "odd number of coordinates"),
        ("a.json", runs([10**30, 5]), "do not add up"),
        ("a.json", runs([605, -5]), "do not add up"),
        ("a.json", runs("o" * 10**5), "run lengths of a mask are not valid"),
        ("a.json", runs([10**24], (10**12, 10**12)), "claims a size"),
        ("a.json", runs([4], (2, 2)), "two sizes"),
        ("a.geojson", feature(0, 0, float("nan"), 5), "not numbers"),
        ("a.geojson", feature(0, 0, 1e300, 5), "far too large"),
        ("a.geojson", [feature(0, 0, 2, 2), feature(30, 0, 35, 5)], r"\(1 of 2\) that lie outside"),
        ("a.geojson", feature(0, -5, 5, 0), "lie outside 'a.png', which is 30 × 20"),
        ("a.roi", rectangle(position=4).tobytes(), "frame 4 and slice 1, but 'a.png' has 1 frame"),
        ("a.roi", rectangle().tobytes()[:40], "cannot be read as ImageJ ROIs"),
        ("a.roi", rectangle(props="class: cell").tobytes()[:-4], "a ROI is cut off"),
        ("a.roi", rectangle(group=2).tobytes()[:80], "a ROI is cut off"),
        ("a.zip", zipped({"a.roi": rectangle()})[:-30], "cannot be read as ImageJ ROIs"),
        ("a.zip", zipped({"annotations/instances.json": b"{}"}), "unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_mismatched_file_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(content, name)
