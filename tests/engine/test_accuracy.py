"""The accuracy that the docs promise, on the real data sets."""

import numpy as np
import pytest
from skimage.measure import label

from napari_egsis import Settings, score, segment
from napari_egsis.batch.workers import Workers
from napari_egsis.evaluation.study import Study
from napari_egsis.io.cases import load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.scoring.pairing import pair
from napari_egsis.scoring.rules import Rules
from napari_egsis.workflows.datasets.recipe import Recipe
from tests.support import disc


def means(folder, seeds, recipe, **options):
    table = Study(find_cases(folder, seeds), recipe, **options).run(Workers(), lambda _: None)
    assert table.loc[table["problem"] != "", "case"].tolist() == []
    return table.mean(numeric_only=True)


@pytest.mark.parametrize(
    ("folder", "seeds", "recipe", "target"),
    [
        ("grabcut", "scribbles-sparse", Recipe(), 0.84),
        ("grabcut", "scribbles-dense", Recipe(), 0.935),
        ("grabcut", "rect", Recipe(), 0.86),
        ("objects", "seeds", Recipe(), 0.72),
        ("photos", "seeds", Recipe(), 0.85),
        ("cardiac", "seeds", Recipe(overrides=Overrides(spacing=(6, 1, 1))), 0.75),
        ("nuclei", "seeds", Recipe(Settings(reach="image")), 0.67),
    ],
)
def test_default_engine(data, folder, seeds, recipe, target):
    """Without a study's outlines and floors, which take as long as the segmenting."""
    ious = []
    for case in find_cases(data / folder, seeds):
        inputs = load_inputs(case, recipe.overrides)
        if (case.name, seeds) != ("cross", "rect"):  # Its box holds the whole image.
            truth = load_truths(case, inputs.source)[0].labels
            ious.append(
                pair(recipe.apply(inputs), truth, seeds=inputs.seeds).overlaps()[:, 3].mean()
            )
    assert np.mean(ious) >= target


@pytest.mark.parametrize(("folder", "target"), [("cells", 0.87), ("tissue", 0.68)])
def test_objects(data, folder, target):
    assert means(data / folder, "seeds", Recipe(objects=True))["f1_0.5"] >= target


def test_dinov2_beats_color_on_a_sample_of_hard_objects(data):
    pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
    study = Study(find_cases(data / "objects")[::10], grid={"features": ["color", "dinov2"]})
    ious = study.run(Workers(), lambda _: None).groupby("features")["iou"].mean()
    assert ious["dinov2"] > ious["color"] + 0.05


def test_lasso(data):
    found = means(data / "grabcut", "lasso", Recipe())
    assert found["iou"] >= 0.985
    assert found["band_error"] <= 0.02
    assert found["floor_iou"] == pytest.approx(0.954, abs=0.001)


def test_the_thesis_preset_keeps_its_result(data):
    found = means(data / "grabcut", "lasso", Recipe(Settings.thesis()), rules=Rules("foreground"))
    assert found["iou"] == pytest.approx(0.877, abs=0.001)


@pytest.mark.parametrize("name", ["cow_2007_000464", "sofa_2007_006530"])
def test_a_doubtful_region_far_from_the_object_stays_background(data, name):
    (case,) = (case for case in find_cases(data / "objects", "seeds") if case.name == name)
    inputs = load_inputs(case)
    pieces = label(Recipe().apply(inputs) == 2)
    unseeded = (pieces > 0) & ~np.isin(pieces, pieces[inputs.seeds == 2])
    assert unseeded.sum() < 0.01 * (pieces > 0).sum()


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("24077", (269, 265), 2), ("24077", (266, 323), 2), ("ceramic", (338, 344), 1)],
)
def test_a_correct_dab_does_not_wreck_a_result(data, name, place, value):
    (case,) = (c for c in find_cases(data / "grabcut", "scribbles-sparse") if c.name == name)
    inputs = load_inputs(case)
    truth = load_truths(case, inputs.source)[0].labels
    dabbed = np.where(disc(truth.shape, place, 2.01), value, inputs.seeds)
    before, after = (score(segment(inputs.image, s), truth).iou for s in (inputs.seeds, dabbed))
    assert after > before - 0.05
