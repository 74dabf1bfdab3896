"""What a file's name and first bytes say of its format."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_egsis import InputError
from napari_egsis.io.formats.endings import is_image_file, open_source, stem_of, unread_format


@pytest.mark.parametrize(
    ("name", "called", "remedy"),
    [
        ("a.OIR", "Olympus OIR", "Bio-Formats"),
        ("slide.2.vsi", "Olympus VSI", "Bio-Formats"),
        ("a.mrxs", "3DHISTECH MRXS", "QuPath"),
        ("a.seg.nrrd", "NRRD", "NIfTI"),
        ("a.img.gz", "Analyze or two-file NIfTI", "NIfTI"),
        ("a.h5", "HDF5", "OME-Zarr"),
        ("a.mp4", "MP4 video", "TIFF stack"),
    ],
)
def test_a_format_without_a_reader_is_named_even_if_it_starts_as_a_tiff(
    tmp_path, name, called, remedy
):
    tifffile.imwrite(path := tmp_path / name, np.ones((8, 8), np.uint8))
    assert (unread_format(path), is_image_file(path)) == (called, False)
    with pytest.raises(InputError, match=f"{name}: Its format is {called}, .*{remedy}"):
        open_source(path)


@pytest.mark.parametrize(
    ("name", "said"), [("phone.jpg", "Its format is HEIF"), ("a.xyz", "in no format that")]
)
def test_an_unknown_file_is_not_called_truncated(tmp_path, name, said):
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftyp" + (b"heic" if "HEIF" in said else b"what") * 9)
    with pytest.raises(InputError, match=said) as caught:
        open_source(tmp_path / name)
    assert "truncated" not in str(caught.value).replace(str(tmp_path), "")


def test_a_uid_is_a_whole_name():
    names = ["1.2.840.113619.2.55", "CT.1.2.3", "IM0001", "a.b.ome.tif", "a.tga"]
    assert [stem_of(Path(name)) for name in names] == [*names[:3], "a.b", "a"]
