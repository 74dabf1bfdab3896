import os
import struct

import numpy as np
import pytest
import tifffile
from imagecodecs import png_decode
from PIL import Image

from napari_egsis import InputError
from napari_egsis.io.labels import open_image
from tests.support import read_labels, save, write_labels

BMP_REFERENCES = {
    "pal1wb": "pal1",
    "pal4rle": "pal4",
    "pal8nonsquare": "pal8nonsquare-e",
    "rgb16-565pal": "rgb16-565",
    **dict.fromkeys(["pal8-0", "pal8os2", "pal8rle", "pal8topdown", "pal8v4", "pal8v5"], "pal8"),
    **dict.fromkeys(["rgb24pal", "rgb32", "rgb32bf"], "rgb24"),
}


def read_image(path):
    return open_image(path).read()


def read_png(path):
    pixels = np.atleast_3d(png_decode(path.read_bytes()))
    return pixels[..., : 3 if pixels.shape[-1] > 2 else 1]


def as_rgb(pixels):
    return np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)).astype(int)


def test_every_file_of_bmp_suite_has_its_reference_pixels(data):
    folder, refused = data / "formats" / "bmpsuite", []
    for path in (paths := sorted(folder.glob("g/*.bmp"))):
        reference = folder / "reference" / f"{BMP_REFERENCES.get(path.stem, path.stem)}.png"
        try:
            pixels = read_image(path)
        except InputError as error:
            refused.append((path, str(error)))
        else:  # The references round some levels the other way.
            difference = np.abs(as_rgb(pixels) - as_rgb(read_png(reference))).max()
            assert difference <= 1, path
    assert len(paths) - len(refused) > 20
    for path, message in refused:
        assert f"{path.name} cannot be read" in message
        with pytest.raises(OSError, match="Unsupported"):
            Image.open(path).load()


def test_every_file_of_pngsuite_has_the_pixels_that_libpng_gives(data):
    paths = sorted((data / "formats" / "pngsuite").rglob("*.png"))
    assert len(paths) >= 30
    for path in paths:
        ours, theirs = read_image(path), read_png(path)
        depth, kind = path.read_bytes()[24:26]
        if kind == 0 and depth in (2, 4):  # libpng stretches these greys, and we keep them.
            theirs = theirs // (255 // (2**depth - 1))
        np.testing.assert_array_equal(as_rgb(ours), as_rgb(theirs), str(path))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *(("RGBA", suffix) for suffix in (".png", ".tif", ".bmp")),
        *(("LA", suffix) for suffix in (".png", ".tif")),
        *(("P", suffix) for suffix in (".png", ".tif", ".bmp", ".gif")),
        ("CMYK", ".tif"),
    ],
)
def test_color_modes_give_the_clean_pixels(scene, tmp_path, mode, suffix):
    picture = Image.fromarray(scene.image).quantize(64)
    clean = picture.convert("L" if mode == "LA" else "RGB")
    (picture if mode == "P" else clean.convert(mode)).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), clean)


def test_pixels_stay_in_stored_order(scene, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert read_image(save(tmp_path / "a.JPG", scene.image, exif=exif)).shape == (60, 80, 3)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".jpg", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize("read", [read_image, read_labels])
def test_a_truncated_file_is_named(scene, tmp_path, suffix, kept, read):
    path = save(tmp_path / f"cut{suffix}", scene.image[..., 0])
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{suffix} cannot be read"):
        read(path)


def test_a_missing_file_is_named(tmp_path):
    cause = "(No such file|.*not find|.*not found)"  # Each system has its own words.
    with pytest.raises(InputError, match=rf"gone\.png cannot be read as an image: {cause}"):
        read_image(tmp_path / "gone.png")


def test_a_header_that_claims_too_much_is_refused(scene, tmp_path):
    bmp = save(tmp_path / "a.bmp", scene.seeds)
    content = bmp.read_bytes()
    bmp.write_bytes(content[:18] + struct.pack("<ii", 60_000, 60_000) + content[26:])
    with tifffile.TiffFile(save(tmp_path / "a.tif", scene.seeds), mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(60_000)
    for name in ("a.bmp", "a.tif"):
        with pytest.raises(InputError, match="too large"):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "shape", "highest"),
    [
        ("a.bmp", (4, 5), 255),
        ("a.PNG", (4, 5), 65535),
        ("a.tif", (4, 5), 70000),
        *(("a.tif", shape, 9) for shape in [(1, 4, 5), (3, 4, 5), (6, 5, 3)]),
    ],
)
def test_labels_round_trip(tmp_path, name, shape, highest):
    labels = np.linspace(0, highest, np.prod(shape)).astype(int).reshape(shape)
    write_labels(tmp_path / name, labels)
    np.testing.assert_array_equal(read_labels(tmp_path / name), labels)


@pytest.mark.parametrize(("name", "highest"), [("a.bmp", 256), ("a.png", 70000), ("a.jpg", 2)])
def test_a_format_that_would_lose_labels_is_refused(tmp_path, name, highest):
    with pytest.raises(InputError, match=r"Use \.tif"):
        write_labels(tmp_path / name, np.full((2, 2), highest))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cause", ["No space left on device", "Read-only file system"])
def test_a_failed_write_leaves_the_earlier_file(scene, tmp_path, monkeypatch, cause):
    def fail(_):
        raise OSError(0, cause)

    write_labels(tmp_path / "a.tif", scene.truth)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match=f"a.tif cannot be written: {cause}"):
        write_labels(tmp_path / "a.tif", scene.seeds)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), scene.truth)


@pytest.mark.parametrize(("highest", "dtype"), [(2, "u1"), (100, "u1"), (4095, ">u2")])
@pytest.mark.parametrize("read", [read_image, read_labels])
def test_a_pgm_is_not_stretched_to_its_maximum(tmp_path, highest, dtype, read):
    values = np.array([[0, 1, 2], [highest, 0, 1]], dtype)
    (tmp_path / "a.pgm").write_bytes(b"P5 3 2 %d\n" % highest + values.tobytes())
    np.testing.assert_array_equal(read(tmp_path / "a.pgm"), values)


def with_palette(path, values, palette):
    picture = Image.fromarray(np.array(values, np.uint8))
    picture.putpalette(
        np.broadcast_to(np.reshape(palette, (len(palette), -1)), (len(palette), 3))
        .astype("u1")
        .tobytes()
    )
    picture.save(path)
    return path


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize(
    "palette",
    [[0, 100, 200], [200, 50, 120, 77], [0, 255, 255], range(255, -1, -1), np.eye(3) * 255],
    ids=["greys", "mixed greys", "two alike", "inverted", "colors"],
)
def test_a_palette_changes_no_id(tmp_path, suffix, palette):
    path = with_palette(tmp_path / f"a{suffix}", [[0, 1, 2, 2]], palette)
    assert read_labels(path).tolist() == [[0, 1, 2, 2]]


@pytest.mark.parametrize("values", [[9, 0, 5], [0, 200], [0, 100, 200], [0, 1, 2, 255]])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_labels_that_were_reduced_to_a_palette(tmp_path, values, suffix):
    Image.fromarray(np.array([values], np.uint8)).quantize().save(tmp_path / f"a{suffix}")
    assert read_labels(tmp_path / f"a{suffix}").tolist() == [values]


def test_labels_in_a_gif(tmp_path):
    values = np.array([[0, 1, 2, 255]], np.uint8)
    np.testing.assert_array_equal(read_labels(save(tmp_path / "a.gif", values)), values)


def test_greys_that_could_be_the_labels_or_only_show_them(tmp_path):
    with pytest.raises(InputError, match=r"a\.png.*either could be"):
        read_labels(with_palette(tmp_path / "a.png", [[0, 1]], [200, 100]))


def test_a_lookup_table_changes_no_intensity(tmp_path):
    fire = np.clip(3 * np.arange(256)[:, None] - [0, 255, 510], 0, 255)
    path = with_palette(tmp_path / "a.png", [[0, 7, 200]], fire)
    assert read_image(path).tolist() == [[0, 7, 200]]


@pytest.mark.parametrize("suffix", [".gif", ".png"])
def test_an_animation_keeps_every_frame(tmp_path, suffix):
    first, *others = (Image.new("L", (5, 4), level) for level in (10, 90, 200))
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=others)
    source = open_image(tmp_path / f"a{suffix}")
    assert (source.names, source.read()[:, 0, 0, 0].tolist()) == ("TYXC", [10, 90, 200])


@pytest.mark.usefixtures("local_disk")
def test_a_read_only_file_stays_and_any_other_keeps_its_mode(scene, tmp_path):
    write_labels(path := tmp_path / "a.tif", scene.truth)
    path.chmod(0o440)
    with pytest.raises(InputError, match="read-only"):
        write_labels(path, scene.seeds)
    np.testing.assert_array_equal(read_labels(path), scene.truth)
    path.chmod(0o660)
    mode = path.stat().st_mode
    write_labels(path, scene.seeds)
    assert path.stat().st_mode == mode
