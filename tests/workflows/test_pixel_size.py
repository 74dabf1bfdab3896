"""The pixel size that the user gave reaches the images that a run reads from their files."""

import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.project.document import Document
from napari_egsis.project.edits.pixel_size import set_pixel_size
from napari_egsis.scripting.project import Project
from tests.wells import well


def test_a_plates_table_and_results_have_the_given_size(tmp_path):
    (plate := tmp_path / "plate").mkdir()
    wells = [well(seed, (96, 112), 4) for seed in range(3)]
    for name, one in zip("abc", wells, strict=True):
        size = {"PhysicalSizeX": 0.55, "PhysicalSizeY": 0.55} if name == "b" else {}
        tifffile.imwrite(plate / f"{name}.ome.tif", one.image, metadata=size)
    project = Project(document := Document())
    project.open_folder(plate)
    project.objects("a").choose(job="classify", objects=True)
    project.objects("a").paint(wells[0].seeds)
    set_pixel_size(document, PixelSize.checked(0.6, "um"))
    project.apply_to_all(out := tmp_path / "out", format="ome.tif")
    set_pixel_size(document, PixelSize.checked(0.5, "um"))
    project.save(tmp_path / "a.egsis")
    egsis.open_project(tmp_path / "a.egsis").apply_to_all(out, format="ome.tif")
    table = pd.read_csv(out / "objects.csv")
    sizes = {open_source(out / f"{name}.ome.tif").geometry.pixel_size() for name in "abc"}
    assert sizes == {"0.5 × 0.5 µm"}
    assert table.groupby("image").size().to_dict() == dict.fromkeys("abc", 4)
    assert set(table["unit"]) == {"micrometer"}
    assert table["area"].tolist() == pytest.approx((table["pixels"] / 4).tolist())
