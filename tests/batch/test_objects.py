"""Objects in images of many tiles."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.arrays import measure
from napari_egsis.workflows.applying.classes import classes_of, runs_of
from napari_egsis.workflows.applying.run import plan, write_predictions
from napari_egsis.workflows.applying.table import write_table
from tests.support import disc
from tests.wells import well

FIRST, WIDE = well(0), well(1, (150, 380), 14)


@pytest.fixture(scope="module")
def model():
    return model_of(egsis.fit([FIRST.image], [FIRST.seeds]))


@pytest.fixture
def slide(tmp_path, monkeypatch):
    """A lazy TIFF of six tiles."""
    monkeypatch.setattr(
        "napari_egsis.engine.classifier.features.resampled._PLANE_TILE", (1, 128, 128)
    )
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)
    tifffile.imwrite(tmp_path / "slide.tif", WIDE.image, compression="zlib", rowsperstrip=16)
    return tmp_path / "slide.tif"


def predict(model, path, stop_at=None, seeds=None):
    """The labels, the table, and how many tiles were computed."""
    tiles, out = [], path.parent / "out"

    def stage(title, _count):
        def done(row):
            tiles.extend([row] * (title == "Tiles"))
            if len(tiles) == stop_at:
                raise KeyboardInterrupt

        return done

    tasks = plan(model, list_images(path).inputs, out, None, Overrides(), seeds, objects=True)
    rows = write_predictions(tasks, Workers(), stage)
    write_table(out / "t.csv", tasks, rows, Workers(), stage)
    assert "problem" not in rows[0]
    assert {entry.name for entry in out.iterdir()} == {"t.csv", tasks[0].output.name}
    return open_source(tasks[0].output).read(), pd.read_csv(out / "t.csv"), len(tiles)


def test_an_object_across_tiles_has_one_id_and_one_row_also_after_a_stop(model, slide):
    with pytest.raises(KeyboardInterrupt):
        predict(model, slide, stop_at=2)
    labels, table, tiles = predict(model, slide)
    assert tiles == 4
    assert sorted(labels[*WIDE.centres.T]) == table["id"].tolist() == list(range(1, 15))
    assert (table["bbox_start_x"] // 128 != (table["bbox_stop_x"] - 1) // 128).any()
    whole = egsis.Classifier(model).predict_objects(WIDE.image)
    assert len(set(zip(labels.flat, whole.flat, strict=True))) == whole.max() + 1 == 15
    expected = measure(labels, WIDE.image)
    pd.testing.assert_frame_equal(table[list(expected)], expected)


def test_lazy_seeds_remove_an_object(model, slide):
    seeds = disc(WIDE.seeds.shape, WIDE.centres[0], 14).astype(np.uint8)
    tifffile.imwrite(slide.with_name("seeds.tif"), seeds, compression="zlib")
    labels, table, _ = predict(model, slide, seeds=slide.with_name("seeds.tif"))
    assert (labels[*WIDE.centres[0]], len(table)) == (0, 13)


def test_a_volumes_objects_are_joined_along_z_too(slide, monkeypatch):
    monkeypatch.setattr(
        "napari_egsis.engine.classifier.features.resampled._VOLUME_TILE", (4, 32, 64)
    )
    one = well(0, (10, 48, 64), 2, 9, (3, 1, 1))
    tifffile.imwrite(slide, one.image, imagej=True, metadata={"axes": "ZYX", "spacing": 3})
    model = model_of(egsis.fit([one.image], [one.seeds], spacing=(3, 1, 1)))
    labels, table, tiles = predict(model, slide)
    assert (tiles, sorted(labels[*one.centres.T]), table["id"].tolist()) == (6, [1, 2], [1, 2])
    assert table["volume"].tolist() == pytest.approx([4 / 3 * np.pi * 9**3] * 2, rel=0.4)


def test_runs_of_ids_give_each_class_back():
    names = {1: "a", 2: "a", 3: "b", 4: "a", 9: "a", 2**40: "b"}
    record = {"object_classes": runs_of(names)}
    assert record["object_classes"]["a"] == [[1, 2], [4, 4], [9, 9]]
    assert classes_of(np.array([*names, 5]), record, ["class 2"]).tolist() == [*names.values(), ""]
    assert classes_of(np.array([5]), {}, ["class 2"]).tolist() == ["class 2"]
