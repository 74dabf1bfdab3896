import pytest
import tifffile

from tests.plugin.crowd import DISKS, crowd


@pytest.fixture
def plate(tmp_path):
    """Well A01 has two sites, with 6 and 3 objects. B02 has 2, and the file of C03 is damaged."""
    (folder := tmp_path / "plate").mkdir()
    for seed, (name, count) in enumerate({"A01_s1": 6, "A01_s2": 3, "B02_s1": 2}.items()):
        tifffile.imwrite(folder / f"{name}.tif", crowd(seed, DISKS[:count]).astype("float32"))
    (folder / "C03_s1.tif").write_bytes(b"damaged")
    (tmp_path / "map.csv").write_bytes(b"well,drug,dose\nA1,<b>,10\nB2,$x$,0.5\nH12,none,0")
    return folder
