"""The commands follow objects through a time series."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from tests.films import agreement, dabs, family, film, left, right

IMAGES, TRUTH = film(right, lambda t: left(t) if t != 2 else None, frames=5)


@pytest.fixture(autouse=True)
def _files(run):
    seeds = np.zeros_like(TRUTH)
    seeds[1] = dabs(TRUTH[1], 2, 3)
    for name, array in (("film.tif", IMAGES), ("seeds.tif", seeds)):
        tifffile.imwrite(name, array, imagej=True, metadata={"axes": "TYX", "finterval": 30})


def test_segment_follows_what_is_marked_on_one_frame(run):
    assert run("segment", "film.tif", "seeds.tif", "-o", "out.tif").status == 0
    labels = open_source(Path("out.tif")).read()
    assert min(agreement(labels, TRUTH, label) for label in (2, 3)) > 0.9


def test_segment_gives_both_daughters_their_mothers_class(run):
    images, truth = family(frames=7)
    seeds = np.zeros_like(truth)
    seeds[0] = dabs(truth[0], 2)
    for name, array in (("film.tif", images), ("seeds.tif", seeds)):
        tifffile.imwrite(name, array, imagej=True, metadata={"axes": "TYX"})
    assert run("segment", "film.tif", "seeds.tif", "-o", "out.tif").status == 0
    assert agreement(open_source(Path("out.tif")).read(), np.minimum(truth, 2), 2) > 0.8


@pytest.mark.parametrize("frames", [4, 5], ids=["at once", "in tiles"])
def test_predict_gives_each_id_a_row_per_frame(run, frames):
    metadata = {"axes": "TYX", "finterval": 30}
    tifffile.imwrite("film.tif", IMAGES[:frames], imagej=True, metadata=metadata)
    egsis.write_classifier("c", egsis.fit([IMAGES[0]], [np.minimum(dabs(TRUTH[0], 2, 3), 2)]))
    assert (
        run(
            "predict", "c", "film.tif", "-o", "out", "--table", "t.csv", "--report", "r.html"
        ).status
        == 0
    )
    times = pd.read_csv("t.csv").groupby("id")["time_seconds"].agg(list)
    assert times.index.tolist() == [1, 2]
    assert sorted(times) == [[0, 30, 60, 90, 120][:frames], [0, 30, 90, 120][: frames - 1]]
    assert open_source(Path("out/film.ome.zarr")).record["counts"] == {"class 2": 2 * frames - 1}
