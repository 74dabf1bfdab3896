import pytest

import napari_egsis as egsis
from napari_egsis.evaluation.study import Study
from napari_egsis.workflows.datasets.recipe import Recipe


def test_a_varied_setting_changes_each_preset():
    variants = Study([], grid={"preset": ["default", "thesis"], "superpixels": [200]}).variants()
    assert {name: recipe.settings for name, recipe in variants.items()} == {
        "Default method with superpixels=200": egsis.Settings(superpixels=200),
        "Thesis preset": egsis.Settings.thesis(),
    }


@pytest.mark.parametrize(
    ("settings", "preset", "message"),
    [({}, "best", "no preset 'best'"), ({"sigma": 2}, "thesis", "vary it too")],
)
def test_a_preset_never_drops_a_setting_silently(settings, preset, message):
    with pytest.raises(egsis.InputError, match=message):
        Study([], Recipe(egsis.Settings(**settings)), {"preset": [preset]}).variants()
