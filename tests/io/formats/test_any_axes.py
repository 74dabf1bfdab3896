"""Random axes, types and calibrations, as tifffile and zarr write them, find their place."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.source import image as image_module

UNITS = {"nm": ("nanometer", 1e-9), "µm": ("micrometer", 1e-6), "mm": ("millimeter", 1e-3)}
METRES = dict(UNITS.values())


@st.composite
def images(draw):
    leading = draw(st.lists(st.sampled_from("TCZ"), unique=True))
    axes = "".join(leading) + "YX"
    shape = [draw(st.integers(1, 5)) for _ in leading] + [draw(st.integers(5, 9)) for _ in "YX"]
    dtype = draw(st.sampled_from(["u1", "u2", ">u2", "i2", "u4", "i4", "f4", "f8"]))
    values = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    steps = st.floats(0.01, 500).map(lambda step: round(step, 3))
    sizes = {a: (draw(steps), draw(st.sampled_from(list(UNITS)))) for a in axes if a in "ZYX"}
    return values, axes, sizes


def ordered(values, axes, order):
    order = "".join(a for a in order if a in axes)
    return values.transpose([axes.index(a) for a in order]), order


def as_ome_tiff(folder, values, axes, sizes, compression):
    metadata = {"axes": axes}
    for axis, (step, unit) in sizes.items():
        metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": unit}
    options = {"photometric": "minisblack", "compression": compression}
    tifffile.imwrite(folder / "a.ome.tif", values, metadata=metadata, **options)
    return folder / "a.ome.tif"


def as_imagej(folder, values, axes, sizes, compression):
    values, axes = ordered(values, axes, "TZCYX")
    values = values if values.dtype.char in "BHhf" else values.astype("f4")
    metadata = {"axes": axes, "spacing": sizes.get("Z", [1])[0]}
    for axis, (_, unit) in sizes.items():
        metadata["unit" if axis == "X" else f"{axis.lower()}unit"] = unit.replace("µ", "u")
    options = {"resolution": [1 / sizes[a][0] for a in "XY"], "compression": compression}
    tifffile.imwrite(folder / "a.tif", values, imagej=True, metadata=metadata, **options)
    return folder / "a.tif"


def as_zarr(folder, values, axes, sizes, old):
    values, axes = ordered(values, axes, "TCZYX")
    group = zarr.open_group(folder / "a.zarr", mode="w", zarr_format=2 if old else 3)
    native = values.astype(values.dtype.newbyteorder("="))
    group.create_array("s0", shape=values.shape, dtype=native.dtype, chunks=(2,) * len(axes))[:] = (
        native
    )
    listed = [
        {"name": a.lower(), "type": {"T": "time", "C": "channel"}.get(a, "space")}
        | ({"unit": UNITS[sizes[a][1]][0]} if a in sizes else {})
        for a in axes
    ]
    scale = {"type": "scale", "scale": [sizes.get(a, [1])[0] for a in axes]}
    datasets = [{"path": "s0", "coordinateTransformations": [scale]}]
    ome = {"multiscales": [{"axes": listed, "datasets": datasets}]}
    group.attrs.update(ome if old else {"ome": ome | {"version": "0.5"}})
    return folder / "a.zarr"


def assert_in_place(source, values, axes, sizes):
    expected, names = ordered(values, axes, "CTZYX")
    long = "".join(a for a, n in zip(names, expected.shape, strict=True) if n > 1)
    assert source.arranged().names == long
    np.testing.assert_array_equal(source.arranged().read(), expected.squeeze())
    for axis in (source.geometry[a] for a in long if a in sizes):
        step, unit = sizes[axis.name]
        assert axis.step * METRES[axis.unit] == pytest.approx(step * UNITS[unit][1], rel=1e-5)


@settings(max_examples=60)
@given(
    image=images(),
    write=st.sampled_from([as_ome_tiff, as_imagej, as_zarr]),
    variant=st.sampled_from([None, "zlib"]),
    lazily=st.booleans(),
    ending=st.sampled_from([".tif", ".ome.tif", ".ome.zarr", ".nii", ".nii.gz"]),
)
def test_every_value_is_read_and_written_in_its_place(image, write, variant, lazily, ending):
    values, axes, sizes = image
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(image_module, "IN_MEMORY_BYTES", 0 if lazily else 2**27),
    ):
        source = open_source(write(Path(folder), values, axes, sizes, variant))
        assert source.in_memory != lazily
        assert_in_place(source, values, axes, sizes)
        labels = source.without_channels().mapped(lambda level: level.astype(np.uint16))
        write_labels(Path(folder, f"out{ending}"), replace(labels, levels=labels.levels[:1]))
        first = values.take(0, axes.index("C")) if "C" in axes else values
        written = open_source(Path(folder, f"out{ending}"))
        assert_in_place(written, first, axes.replace("C", ""), sizes)
