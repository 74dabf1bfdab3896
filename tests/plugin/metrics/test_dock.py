import numpy as np
import pandas as pd
import pytest
from PIL import Image

import napari_egsis as egsis
from tests.plugin.user import column

METHODS = ["Default method", "Thesis preset", "Image-blind baseline"]


def test_the_llama_from_its_file_to_its_scores_and_then_objects(user, data, answer, tmp_path):
    dock = user.open_dock("Segment")
    user.tick(dock.segment.painting.live)
    user.viewer.open(data / "grabcut" / "lasso" / "llama.bmp", plugin="napari-egsis")
    user.wait()
    assert "llama result" not in user.viewer.layers
    user.press(dock.segment.painting.run)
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
        assert [column(metrics.sheet, number)[0] for number in range(4)] == expected
    view = metrics.sheet.view
    assert [view.verticalHeaderItem(row).text() for row in range(view.rowCount())] == METHODS
    assert "Lower is better" in view.horizontalHeaderItem(5).toolTip()
    assert view.visibleRegion().boundingRect() == view.rect()
    table = answer(tmp_path / "scores.csv")
    user.press(metrics.export)
    assert pd.read_csv(table)["iou"][0] == pytest.approx(s.iou)
    assert pd.read_csv(table)["method_name"][:3].tolist() == METHODS

    truth = np.array([[1, 1, 2, 2, 0, 3, 3, 3, 3]] * 2)
    user.viewer.add_labels(truth, name="true")
    user.viewer.add_labels(np.array([[3, 3, 1, 1, 0, 2, 2, 2, 0]] * 2), name="found")
    user.wait()
    metrics.result.value, metrics.truth.value, metrics.compare.value = "found", "true", "objects"
    user.tick(metrics.errors)
    assert column(metrics.sheet, 2) == ["1.0000"] * 3 + ["0.6667"] * 2
    assert "merged" in metrics.legend.value
    user.press(metrics.more.toggle)
    assert metrics.compare.native.isVisible()
    assert not metrics.mixed.native.isVisible()
    user.press(metrics.export)
    assert pd.read_csv(table)["matched"].tolist() == [3, 3, 3, 2, 2]
