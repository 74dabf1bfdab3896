"""The Cell Tracking Challenge's layout, checked with that challenge's own Python library."""

import dask.array
import numpy as np
import pytest
import tifffile
from ctc_metrics.scripts.validate import validate_sequence

from napari_egsis import InputError
from napari_egsis.io.lineage.ctc import write_ctc
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import lazily
from napari_egsis.workflows.lineage import read_lineage, tracked_of
from tests.lineages import MOTHERS, labels, lineage, mothers_in, write_truth


@pytest.mark.parametrize("depth", [0, 3])
def test_an_export_is_valid_and_comes_back_with_its_gaps(tmp_path, depth):
    space = [Axis(name, 0.5, "micrometer") for name in "ZYX"[not depth :]]
    geometry = Geometry((Axis("T").at([0, 1, 3, 4, 6, 9], "minute"), *space))
    lineage(dask.array.from_array(labels(depth)), geometry=geometry).export(tmp_path / "01_RES")
    assert validate_sequence(str(tmp_path / "01_RES"), threads=1) == {"Valid": 1}
    rows = np.loadtxt(tmp_path / "01_RES/res_track.txt", int).tolist()
    assert rows[:2] == [[3, 0, 0, 0], [5, 3, 3, 21]]
    assert rows[-2:] == [[21, 2, 2, 3], [22, 4, 5, 20]]
    mask = tifffile.imread(tmp_path / "01_RES/mask005.tif")
    assert (mask.dtype, mask.shape) == (np.uint16, labels(depth).shape[1:])
    with lazily():
        back = read_lineage(tmp_path / "01_RES")
    assert isinstance(back.labels, dask.array.Array)
    np.testing.assert_array_equal(back.labels, labels(depth))
    assert (mothers_in(back.tracks), back.geometry) == (MOTHERS, geometry)
    assert back.tracks["duration"].iloc[-1] == 9 * 60


def test_ids_beyond_16_bits_change_and_too_many_are_refused(tmp_path):
    pixels = labels().astype(np.uint64)
    pixels[pixels == 3], pixels[pixels == 20] = 2**60 + 1, 65535
    with pytest.warns(UserWarning, match="1 id over 65,535 changed"):
        lineage(pixels, MOTHERS | {5: 2**60 + 1, 6: 2**60 + 1}).export(tmp_path / "a.ctc")
    assert validate_sequence(str(tmp_path / "a.ctc"), threads=1) == {"Valid": 1}
    back = read_lineage(tmp_path / "a.ctc")
    assert mothers_in(back.tracks) == MOTHERS | {5: 2, 6: 2}
    np.testing.assert_array_equal(back.labels == 65535, pixels == 65535)
    with pytest.raises(InputError, match=r"65,536 ids.*GEFF"):
        lineage(np.arange(2**16 + 4).clip(max=2**16).reshape(2, 2, -1), {}).export(
            tmp_path / "b.ctc"
        )


@pytest.mark.parametrize("name", ["a.ctc", "a.geff"])
def test_only_an_earlier_export_is_replaced(tmp_path, name):
    lineage().export(path := tmp_path / name)
    (path / ".DS_Store").touch()
    with pytest.raises(InputError, match="track 6 begins in frame 3, but its parent 20 lasts"):
        lineage(mothers={6: 20, 7: 20}).export(path)
    np.testing.assert_array_equal(read_lineage(path).labels, labels())
    lineage(labels()[:4]).export(path)
    assert (len(read_lineage(path).labels), list(tmp_path.iterdir())) == (4, [path])
    (path / "scores.log").touch()
    with pytest.warns(UserWarning, match="holds scores.log, and is now"):
        lineage().export(path)
    assert len(list(tmp_path.glob("*.earlier/scores.log"))) == 1
    with pytest.raises(InputError, match="did not write it"):
        lineage().export(theirs := write_truth(tmp_path / "theirs" / name))
    assert len(read_lineage(theirs).tracks) == 3


def test_an_interrupted_export_leaves_the_last_one(tmp_path):
    lineage().export(path := tmp_path / "a.ctc")
    ticks = iter(range(7))
    with pytest.raises(IndexError):
        write_ctc(path, tracked_of(lineage(labels()[:4])), lambda: range(6)[next(ticks)])
    assert (len(read_lineage(path).labels), list(tmp_path.iterdir())) == (6, [path])


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("", b"\xef\xbb\xbf3 1 2 1\r\n\r\n2\t1\t2\t1\r\n 1  0 0 0 "),
        ("TRA", "1 0 0 0\n2 1 2 1\n3 1 2 1\n".encode("utf-16")),
        ("TRA/man_track.txt", "1.000000e+00 0 0 0.0\n2 1 2 1\n3 1 2 1\n"),
        ("TRA/man_track001.tif", "1 0 0 0\n2 1 2 1\n3 1 2 1\n"),
    ],
)
def test_ground_truth_is_found_by_its_folder_or_any_file(tmp_path, name, table):
    write_truth(tmp_path / "01_GT/TRA", table)
    assert mothers_in(read_lineage(tmp_path / "01_GT" / name).tracks) == {2: 1, 3: 1}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("3 1 2 1\n2 1 2 1\n1 0 0 2", "Row 3 makes a cycle.*1 → 2 → 1"),
        ("1 0 0 0\n2 1 2 2\n3 1 2 1", "Row 2 makes a cycle.*2 → 2"),
        ("1 0 0 0\n\n2 1 2 9\n3 1 2 1", "Row 3 gives the track 2 the unknown parent 9"),
        ("1 0 0 0\n2 1 2 1\n2 1 2 1", "Row 3 has the id 2, which row 2 has"),
        ("1 0 0 0\n2 1 2 1\n3 1 2 2", "Row 3 begins the track 3 in frame 1.*2 in row 2"),
        ("1 0 0 0\n2 1 2\n3 1 2 1", "Row 2 is '2 1 2'"),
        ("1 0 0 0\n2 1 2.5e+00 1\n3 1 2 1", "Row 2 is"),
        ("0 0 0 0", "Row 1 has the id 0"),
        ("1 2 0 0", "Row 1 lets the track 1 last from frame 2 to frame 0"),
        ("\n", "no track"),
        ("1 0 0 0\n2 1 2 1", r"man_track001.tif: It holds the id 3, which has no row"),
        ("1 0 0 0\n2 1 1 1\n3 1 2 1", "Row 2 .* man_track002.tif holds it too"),
        ("1 0 1 0\n2 1 2 0\n3 1 2 0", "Row 1 .* man_track001.tif lacks it"),
        ("1 0 0 0\n2 1 2 1\n3 1 9999999999 1", "Row 3 .* the last mask is man_track002.tif"),
    ],
)
def test_a_bad_row_is_named(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read_lineage(write_truth(tmp_path / "TRA", table))


def test_bad_masks_are_named(tmp_path):
    mask = (folder := write_truth(tmp_path / "TRA")) / "man_track001.tif"
    for pixels, message in ((np.ones((8, 9), int), "shape"), (np.full((8, 8), 0.5), "hold 0.5")):
        tifffile.imwrite(mask, pixels)
        with pytest.raises(InputError, match=f"man_track001.tif: .*{message}"):
            read_lineage(folder)
    mask.unlink()
    with pytest.raises(InputError, match="no mask for frame 1"):
        read_lineage(folder)
    with pytest.raises(InputError, match=r"holds no res_track\.txt"):
        read_lineage(tmp_path.parent)
