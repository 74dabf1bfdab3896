"""Frames keep their own times, from the file to the table and into the labels that are written."""

import json
from dataclasses import replace

import numpy as np
import pytest

from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.measuring.table import object_table
from napari_egsis.plugin.layers.layer_data import image_data
from napari_egsis.project.calibration import geometry_from

TIMES = [0, 1.5, 61.5, 600.25]
PIXELS = np.ones((len(TIMES), 6, 8), np.uint8)
SPACE = tuple(Axis(name, 0.5, "micrometer") for name in "YX")
SOURCE = Source((PIXELS,), Geometry((Axis("T").at(TIMES, "second"), *SPACE)))


def times_of(source):
    objects = np.ones(source.without_channels().shape, np.uint8)
    return object_table(objects, source).get("time_seconds", np.array([])).tolist()


def test_even_stamps_are_a_step():
    stamps = 1.7e9 + 0.1 * np.arange(5)
    assert Axis("T").at(stamps, "second") == Axis("T", 0.1, "second")
    assert Axis("Z").at([12, 10, 8], "um") == Axis("Z", 2, "micrometer")


@pytest.mark.parametrize("stamps", [[], [3], [0, 0, 0], [0, 2, 1], [0, np.nan, 2], [0, 1, 1]])
def test_stamps_that_measure_nothing_leave_the_nominal_interval(stamps):
    nominal = Axis("T", 5, "second")
    assert nominal.at(stamps, "second") == nominal


def test_the_table_has_each_frames_time_in_any_unit_and_region():
    assert times_of(SOURCE) == TIMES
    in_milliseconds = Axis("T").at(np.multiply(TIMES, 1000) + 40, "ms")
    assert times_of(replace(SOURCE, geometry=Geometry((in_milliseconds, *SPACE)))) == TIMES
    assert times_of(SOURCE.region(0, [(1, 3), (2, 4), (0, 8)])) == TIMES[1:3]


def test_only_uneven_times_add_to_what_is_stored():
    stored = json.loads(json.dumps(SOURCE.geometry.as_plain()))
    assert Geometry.from_plain(stored) == SOURCE.geometry
    assert ["ticks" in axis for axis in stored["axes"]] == [True, False, False]
    assert list(stored) == ["axes", "direction"]


@pytest.mark.parametrize(
    ("scale", "frames", "expected"),
    [
        ({}, 4, TIMES),
        ({1: 2.0, 2: 2.0}, 4, TIMES),
        ({0: 10.0}, 4, [0, 10, 20, 30]),
        ({}, 3, []),
    ],
    ids=["as opened", "another pixel size", "the user's interval", "frames cut out"],
)
def test_a_layers_times(scale, frames, expected):
    _, options, _ = image_data(SOURCE, "movie")
    options["scale"] = [scale.get(i, step) for i, step in enumerate(options["scale"])]
    pixels = PIXELS[:frames]
    assert (
        times_of(
            Source((pixels,), geometry_from(options, options["metadata"]["egsis"], pixels.shape))
        )
        == expected
    )
