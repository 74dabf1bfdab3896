"""The lineage and the table of tracks are the same by every way to them."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.errors import InputError
from napari_egsis.io.tables import read_csv
from napari_egsis.project.edits.lineage import mark_division

CORNERS = {1: (0, [(20, 20), (20, 22)]), 2: (2, [(12, 22), (12, 26)]), 3: (2, [(30, 22)] * 3)}
CORNERS |= {4: (4, [(4, 26)]), 5: (4, [(12, 36)])}
"""Each track's first frame, and the corner of its square in each frame."""


def squares():
    labels = np.zeros((5, 48, 48), np.uint16)
    for number, (first, corners) in CORNERS.items():
        for t, (y, x) in enumerate(corners, first):
            labels[t, y : y + 6, x : x + 6] = number
    return labels


def write_film(path, image):
    metadata = {"axes": "TYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "TimeIncrement": 60}
    tifffile.imwrite(path, image, metadata=metadata, photometric="minisblack")
    return path


def add_family(project, path, seed=0):
    """An image in which 1 divides into 2 and 3, and 2 into 4 and 5."""
    image = 100 * (squares() > 0) + np.random.default_rng(seed).integers(0, 9, squares().shape)
    own = project.objects(project.add_image(write_film(path, image.astype(np.uint8))))
    own.import_labels(squares())
    own._edit("", mark_division, (1, 22, 24), (2, 14, 24), (2, 32, 24))
    own._edit("", mark_division, (3, 14, 28), (4, 6, 28), (4, 14, 38))
    return own


@pytest.fixture
def project(tmp_path):
    project = egsis.open_project()
    add_family(project, tmp_path / "a.ome.tif")
    return project


def test_tracks_of_an_image_and_of_a_project(project, tmp_path):
    own = project.objects("a")
    own.export(path := tmp_path / "one.tracks.csv")
    one = read_csv(path)
    assert one["parent"].tolist() == [0, 1, 1, 2, 2]
    np.testing.assert_allclose(one["speed"], [1 / 60, 2 / 60, 0, np.nan, np.nan])
    np.testing.assert_allclose(one["cell_cycle_time"], [np.nan, 120, np.nan, np.nan, np.nan])
    add_family(project, tmp_path / "b.ome.tif", 1)
    both = read_csv(project.export(tmp_path / "all.tracks.csv"))
    assert both["image"].tolist() == ["a"] * 5 + ["b"] * 5
    pd.testing.assert_frame_equal(both[:5], one)


def test_a_filter_leaves_the_listed_tracks_whole(project, tmp_path):
    project.set_filter("frame", low=3, high=3)
    project.objects("a").export(tmp_path / "one.tracks.csv")
    for path in (tmp_path / "one.tracks.csv", project.export(tmp_path / "all.tracks.csv")):
        table = read_csv(path)[["id", "generation", "duration", "filtered_out"]]
        assert table.to_numpy().tolist() == [[2, 1, 60, 1], [3, 1, 120, 2]]


def test_a_still_image_has_no_tracks(tmp_path):
    project = egsis.open_project()
    own = project.objects(project.add_image(squares()[0]))
    own.import_labels(squares()[2])
    for export in (own.export, project.export):
        with pytest.raises(InputError, match="no tracks"):
            export(tmp_path / "a.tracks.csv")
    assert not list(tmp_path.glob("*.csv"))
