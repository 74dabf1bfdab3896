"""How seeds know their image again."""

import dask.array
import numpy as np
import pytest

from napari_egsis.io.painted_on import image_entry, is_image_of

IMAGE = np.random.default_rng(0).integers(0, 256, (9, 3, 40, 50), np.uint8)
RECORD = image_entry([IMAGE], (20, 30))


@pytest.mark.parametrize(
    "copy",
    [
        (IMAGE * np.uint16(257)).astype(">u2"),
        IMAGE / np.float32(255),
        np.asfortranarray(IMAGE)[None],
        IMAGE.swapaxes(0, 1),
        np.moveaxis(IMAGE, 1, -1),
        IMAGE[:, 1],
        np.concatenate([IMAGE, IMAGE[:, :1, ::-1]], axis=1),
    ],
    ids=["16 bits", "float", "single axis", "order", "channels last", "one channel", "one more"],
)
def test_a_converted_copy_is_the_same_image(copy):
    assert is_image_of(RECORD, [copy], None)


def test_other_pixels_are_another_image():
    one_channel = IMAGE.copy()
    one_channel[:, 2] = IMAGE[:, 2, ::-1]
    for other in (IMAGE[..., ::-1], IMAGE[::-1], 255 - IMAGE, 0 * IMAGE, one_channel):
        assert not is_image_of(RECORD, [other], None)
        assert is_image_of({}, [other], None)


def test_one_of_many_channels_or_a_coarser_level_is_found():
    many = IMAGE.reshape(27, 40, 50)
    assert is_image_of(image_entry([many[11]], (0, 0)), [many], 0)
    coarse = IMAGE[..., ::2, ::2]
    assert is_image_of(image_entry([coarse], (0, 0)), [IMAGE, coarse], 1)


def test_a_huge_and_nearly_empty_image_is_read_only_around_the_stroke():
    read = []

    def slide(seed):
        def block(block_id=None):
            read.append(block_id)
            return np.random.default_rng(seed).random((1000, 1000)) * (block_id == (70, 20))

        return dask.array.map_blocks(block, chunks=((1000,) * 100,) * 2, meta=np.empty((0, 0)))

    record = image_entry([slide(0)], (70_500, 20_500))
    assert (is_image_of(record, [slide(0)], None), read) == (True, [(70, 20)] * 2)
    assert not is_image_of(record, [slide(1)], None)
