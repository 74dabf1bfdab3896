import gzip

import nibabel
import numpy as np
import psutil
import pytest

from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source import image


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_large_file_is_unpacked_at_most_once_and_not_held_open(monkeypatch, tmp_path, name):
    stored = np.arange(3 * 2 * 600 * 700).reshape(3, 2, 600, 700).astype(np.uint8)
    scan = nibabel.Nifti1Image(stored.T, np.eye(4))
    scan.header.set_slope_inter(2, -3)
    nibabel.save(scan, tmp_path / name)
    monkeypatch.setattr(image, "IN_MEMORY_BYTES", 0)
    source, passes, unpack = open_source(tmp_path / name), [], gzip.open
    monkeypatch.setattr(gzip, "open", lambda path: passes.append(path) or unpack(path))
    np.testing.assert_array_equal(source.levels[0][2, 1, 5:9], 2.0 * stored[2, 1, 5:9] - 3)
    np.testing.assert_array_equal(source.read(), 2.0 * stored - 3)
    assert (source.in_memory, len(passes)) == (False, name.endswith(".gz"))
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(name)]
