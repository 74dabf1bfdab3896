import dask.array
import numpy as np
import pytest
import zarr

import napari_egsis as egsis
from tests.support import ball_scene, disc, iou

RESULT = "image result"
TRANSFORM = {
    "scale": (2, 3),
    "translate": (5, -7),
    "rotate": 30,
    "shear": (0.2,),
    "affine": np.array([[1, 0.1, 4], [0, 1, 9], [0, 0, 1]]),
}


def test_the_result_carries_the_full_transform_and_follows_it(bench, viewer, clock, scene):
    bench.start(scene.image, scene.seeds, **TRANSFORM)
    image, result = viewer.layers["image"], viewer.layers[RESULT]
    for corner in ((0, 0), (59, 0), (0, 79)):
        assert result.data_to_world(corner) == pytest.approx(image.data_to_world(corner))
        image.translate += 10
        clock.settle()


def test_a_volumes_scale_is_its_spacing(bench, viewer):
    _, strokes, _ = ball_scene()
    noise = np.random.default_rng(0).random(strokes.shape)
    bench.start(noise, strokes, scale=(4, 1, 3))
    expected = egsis.segment(noise, strokes, spacing=(4, 1, 3))
    np.testing.assert_array_equal(viewer.layers[RESULT].data, expected)
    assert (expected != egsis.segment(noise, strokes)).any()


@pytest.mark.parametrize(("stack", "planes"), [("present plane", [1]), ("each plane", [0, 1, 2])])
def test_a_stack_plane_by_plane(bench, viewer, scene, stack, planes):
    frames = np.array([np.roll(scene.image[..., 0], 4 * n, axis=0) for n in (-1, 0, 1)])
    bench.start(
        frames, scene.seeds * np.array([0, 1, 0], np.uint8)[:, None, None], {"stack": stack}
    )
    for n, (frame, labels) in enumerate(zip(frames, viewer.layers[RESULT].data, strict=True)):
        np.testing.assert_array_equal(labels, egsis.segment(frame, scene.seeds) * (n in planes))


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_channel_axis(bench, viewer, scene, count):
    channels = np.zeros((count, 60, 80))
    channels[-1] = scene.image[..., 0]
    bench.start(channels, scene.seeds, {"channel_axis": 0})
    assert iou(viewer.layers[RESULT].data, scene.truth) > 0.98


def test_channels_inside_a_volume(bench, viewer):
    image, strokes, truth = ball_scene()
    bench.start(np.stack([0 * image, image], axis=1), strokes[:, None], {"channel_axis": 1})
    assert iou(viewer.layers[RESULT].data[:, 0], truth) > 0.95


def test_layers_as_channels(bench, viewer, scene):
    bench.start(np.zeros((60, 80)), scene.seeds)
    assert iou(viewer.layers[RESULT].data, scene.truth) < 0.8
    bench.choose(channels=[viewer.add_image(scene.image[..., 0])])
    assert iou(viewer.layers[RESULT].data, scene.truth) > 0.98


@pytest.mark.parametrize(
    "form",
    [
        lambda image: np.dstack([image, np.random.default_rng(0).integers(0, 255, (60, 80), "u1")]),
        lambda image: image.astype(">u2") + np.uint16(33000),
        lambda image: np.asfortranarray(image / 255),
        dask.array.from_array,
        zarr.array,
    ],
    ids=["rgba", "narrow", "fortran", "dask", "zarr"],
)
def test_forms_of_a_layers_data(bench, viewer, scene, form):
    bench.start(form(scene.image), scene.seeds, rgb=True)
    np.testing.assert_array_equal(viewer.layers[RESULT].data, egsis.segment(*scene[:2]))


def slide(side, reads):
    """A lazy level of a 50,000-pixel square, with a bright disc in every chunk."""

    def chunk(block_id):
        reads.add((side, *block_id))
        return disc((500, 500), (250, 250), 60).astype(np.uint8)

    chunks = ((500,) * (side // 500),) * 2
    return dask.array.map_blocks(chunk, chunks=chunks, meta=np.empty((0, 0), np.uint8))


@pytest.mark.parametrize("level", [0, 1])
def test_only_the_regions_chunks_of_a_huge_image_are_read(bench, viewer, clock, level):
    reads, sides = set(), (50_000, 25_000, 500)
    viewer.add_image([slide(side, reads) for side in sides], name="image", contrast_limits=(0, 1))
    clock.settle()
    bench.do(setattr, bench.tools, "level", 0)
    bench.do(bench.tools.new_seeds)
    assert "too large" in bench.problem
    bench.do(setattr, bench.tools, "level", level)
    bench.do(bench.tools.choose_region, "drawn box")
    corners = np.array([(10_100, 20_100), (10_399, 20_699)]) * 2**level
    viewer.layers["EGSIS region"].add_rectangles([corners])
    bench.do(bench.tools.new_seeds)
    bench.do(bench.seeds.paint, (150, 150), 2)
    bench.do(bench.seeds.paint, (20, 400), 1)
    result = viewer.layers[RESULT]
    assert {read for read in reads if read[0] > 500} == {(sides[level], 20, n) for n in (40, 41)}
    centre = result.data_to_world(np.argwhere(result.data == 2).mean(axis=0))
    assert centre == pytest.approx((np.array([10_250, 20_250]) + 0.5) * 2**level - 0.5, abs=0.1)
