import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from qtpy.QtCore import Qt

import napari_egsis as egsis
from tests.support import write_dataset, write_rivals


def column(sheet, number):
    return [sheet.view.item(row, number).text() for row in range(sheet.view.rowCount())]


def test_the_llama_from_its_file_to_its_scores(user, data, answer, tmp_path):
    dock = user.open_dock("Segment")
    user.tick(dock.live)
    user.viewer.open(data / "grabcut" / "lasso" / "llama.bmp", plugin="napari-egsis")
    user.wait()
    assert "llama result" not in user.viewer.layers
    user.press(dock.segment)
    metrics = user.open_dock("Metrics")

    image, trimap, truth = (
        np.array(Image.open(next((data / "grabcut" / folder).glob("llama.*"))).convert(mode))
        for folder, mode in (("data", "RGB"), ("lasso", "L"), ("segmentation", "L"))
    )
    labels = egsis.segment(image, np.select([trimap == 255, trimap == 128], [2, 0], 1))
    np.testing.assert_array_equal(user.viewer.layers["llama result"].data, labels)
    for choice, mixed in (("left out", "ignore"), ("foreground", "foreground")):
        metrics.mixed.value = choice
        user.wait()
        s = egsis.score(labels, truth, mixed=mixed)
        expected = [f"{value:.4f}" for value in (s.precision, s.recall, s.f1, s.iou)]
        assert column(metrics.sheet, 0)[:4] == expected
    table = answer(tmp_path / "scores.csv")
    user.press(metrics.export)
    assert pd.read_csv(table)["iou"][0] == pytest.approx(s.iou)


def test_a_data_set_with_names_that_look_like_markup(user, tmp_path):
    user.open_dock("Segment")
    dock = user.open_dock("Data set")
    dock.folder.value = write_dataset(tmp_path, ["<b>", "=1+1"])
    user.press(dock.run_all)
    assert column(dock.sheet, 0) == ["<b>", "=1+1"]
    assert min(map(float, column(dock.sheet, 1))) > 0.98
    user.click_item(dock.sheet.view, dock.sheet.view.item(0, 0))
    assert (dock.status.value, dock.status.native.textFormat()) == ("<b>", Qt.TextFormat.PlainText)
    user.viewer.layers["<b> seeds"].paint((8, 8), 3)
    user.press(dock.next)
    assert column(dock.sheet, 0) == ["<b> (edited)", "=1+1"]
    user.press(dock.previous)
    assert user.viewer.layers["<b> result"].data[8, 8] == 3


def test_a_blind_comparison(user, tmp_path):
    dock = user.open_dock("Blind comparison")
    user.press(dock.start)
    assert "Fill in 'data set'" in dock.status.value
    for edit, path in zip(dock.paths, write_rivals(tmp_path, "ab"), strict=True):
        edit.value = path
    user.press(dock.start)
    for count in (1, 2):
        assert {layer.name.split()[0] for layer in user.viewer.layers} == {"left", "right"}
        left_is_good = user.viewer.layers["left mask"].data[30, 16] == 2
        user.press(dock.sides["left" if left_is_good else "right"])
        assert len(json.loads(path.read_text())["choices"]) == count
    assert "(good) won 2 of 2" in dock.status.value
    assert not user.viewer.layers
