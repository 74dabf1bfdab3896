"""Outlines are read back with each format's library, and must cover exactly their pixels."""

import json

import numpy as np
import pytest
import roifile
import shapely
from pycocotools.coco import COCO as CocoFile

from napari_egsis.errors import InputError
from napari_egsis.io.outlines.formats import COCO, FORMATS, GEOJSON, IMAGEJ
from napari_egsis.io.outlines.outline import Extent, outlines_of

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
NAMES = {1: "nucleus", 2: 'Zelle "ä" 🦠/=1+1', 70000: "nucleus"}
ANY_FORMAT = pytest.mark.parametrize("kind", FORMATS, ids=lambda kind: kind.suffix)


def inside(geometry, shape):
    y, x = np.indices(shape) + 0.5
    return shapely.contains_xy(geometry, x, y)


def read_geojson(path, shape):
    for feature in json.loads(path.read_bytes())["features"]:
        geometry, properties = shapely.geometry.shape(feature["geometry"]), feature["properties"]
        assert geometry.is_valid, shapely.is_valid_reason(geometry)
        assert all(polygon.exterior.is_ccw for polygon in shapely.get_parts(geometry))
        plane, mask = feature["geometry"].get("plane", {"t": 0, "z": 0}), inside(geometry, shape)
        assert geometry.area == mask.sum()
        name = properties.get("classification", {}).get("name", "")
        yield int(properties["name"]), name, plane["t"], plane["z"], mask


def read_rois(path, shape):
    for roi in roifile.roiread(path):
        rings = [inside(shapely.Polygon(ring), shape) for ring in roi.coordinates(multi=True)]
        t, z = max(roi.t_position - 1, 0), max(roi.z_position - 1, 0)
        name = json.loads(f'"{roi.properties.get("class", "")}"')
        yield roi.properties["id"], name, t, z, np.logical_xor.reduce(rings)


def read_coco(path, _shape):
    file = CocoFile(path)
    for entry in file.anns.values():
        image, mask = file.imgs[entry["image_id"]], file.annToMask(entry) > 0
        y, x = mask.nonzero()
        assert entry["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
        assert entry["area"] == mask.sum()
        name = file.cats[entry["category_id"]]["name"].replace("object", "")
        yield entry["object_id"], name, image["frame"], image["slice"], mask


def read_back(kind, path, shape):
    labels = np.zeros(shape, int)
    read = {GEOJSON: read_geojson, IMAGEJ: read_rois, COCO: read_coco}[kind]
    for number, name, t, z, mask in read(path, shape[2:]):
        assert name == NAMES.get(number, "")
        assert number not in labels[t, z]
        labels[t, z] += number * mask
    return labels


def written(kind, folder, labels, shape=None, channels=1, **place):
    extent = Extent("a.tif", shape or labels.shape, channels)
    kind.write(path := folder / f"a{kind.suffix}", outlines_of(labels, NAMES, **place), extent)
    return path


@ANY_FORMAT
def test_noise_has_every_kind_of_corner_hole_and_piece(kind, tmp_path):
    shares = [(0.7, 0.1, 0.1, 0.1), (0.3, 0.7, 0, 0), (0.05, 0.05, 0.1, 0.8)]
    rng = np.random.default_rng(0)
    labels = np.array([rng.choice([0, 1, 2, 70000], (3, 17, 23), p=p) for p in shares], np.uint32)
    np.testing.assert_array_equal(
        read_back(kind, written(kind, tmp_path, labels), labels.shape), labels
    )


@ANY_FORMAT
@pytest.mark.parametrize(
    "rows",
    [
        ["1"],
        ["000"],
        ["1122", "0192"],
        ["11111", "10001", "10101", "10001", "11111"],
        ["110", "101", "111"],
        ["222", "212", "222"],
    ],
)
def test_small_shapes(kind, tmp_path, rows):
    labels = np.array([[[list(map(int, row)) for row in rows]]], np.uint8)
    np.testing.assert_array_equal(
        read_back(kind, written(kind, tmp_path, labels), labels.shape), labels
    )


@ANY_FORMAT
def test_a_region_of_a_coarser_level_lands_on_the_full_image(kind, tmp_path):
    level = np.zeros((2, 3, 8, 9), np.uint8)
    level[1, 1:, 2:7, 4:] = np.random.default_rng(0).choice(3, (2, 5, 5), p=(0.1, 0.8, 0.1))
    full = np.kron(level, np.ones((1, 2, 4, 3), np.uint8))
    place = {"corner": (1, 1, 2, 4), "factors": (1, 2, 4, 3)}
    path = written(kind, tmp_path, level[1:, 1:, 2:7, 4:], full.shape, **place)
    np.testing.assert_array_equal(read_back(kind, path, full.shape), full)


@pytest.mark.parametrize(
    ("stack", "channels", "name", "position"),
    [
        ((1, 1), 2, "1 nucleus", (0, 0, 0)),
        ((1, 3), 1, "1 nucleus z3", (3, 0, 0)),
        ((3, 1), 1, "1 nucleus t3", (3, 0, 0)),
        ((3, 1), 2, "1 nucleus t3", (0, 1, 3)),
    ],
)
def test_imagej_counts_planes_by_the_kind_of_stack(tmp_path, stack, channels, name, position):
    labels = np.zeros((*stack, 2, 2), np.uint8)
    labels[-1, -1] = 1
    (roi,) = roifile.roiread(written(IMAGEJ, tmp_path, labels, channels=channels))
    assert (roi.name, roi.group) == (name, 1)
    assert (roi.position, roi.z_position, roi.t_position) == position


def test_imagej_reaches_the_far_end_of_a_slide(tmp_path):
    labels, shape = np.ones((1, 1, 2, 3), np.uint8), (1, 1, 90000, 200000)
    (roi,) = roifile.roiread(written(IMAGEJ, tmp_path, labels, shape, corner=(0, 0, 70000, 150000)))
    (ring,) = roi.coordinates(multi=True)
    assert shapely.Polygon(ring).equals(shapely.box(150000, 70000, 150003, 70002))


@ANY_FORMAT
def test_a_failure_leaves_the_earlier_file(kind, tmp_path):
    labels = np.ones((1, 1, 2, 2), np.uint8)
    before = (path := written(kind, tmp_path, labels)).read_bytes()

    def failing():
        yield from outlines_of(2 * labels, NAMES)
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        kind.write(path, failing(), Extent("a.tif", labels.shape))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
