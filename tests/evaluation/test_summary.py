import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_egsis.evaluation.summary import paired_differences


def test_differences_are_paired_by_case_and_have_the_usual_interval():
    rng = np.random.default_rng(0)
    difficulty, loss = rng.random(200), rng.normal(0.02, 0.01, 200)
    good = pd.DataFrame({"case": range(200), "variant": "good", "iou": difficulty, "problem": ""})
    worse = good.assign(variant="worse", iou=difficulty - loss).sample(frac=1, random_state=0)
    mean, *interval = paired_differences(pd.concat([worse, good]), "iou").loc["worse"]
    assert mean == pytest.approx(-loss.mean())
    assert interval == pytest.approx(stats.ttest_1samp(-loss, 0).confidence_interval(), abs=1e-4)
