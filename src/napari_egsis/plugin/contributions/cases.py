"""A case as layers, with its true objects beside its true classes."""

from dataclasses import replace

from napari_egsis.io.cases import NO_OVERRIDES, Case
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.layers.layer_data import case_data
from napari_egsis.plugin.layers.notes import KEY, LayerData


def case_layers(case: Case, overrides: Overrides = NO_OVERRIDES) -> list[LayerData]:
    layers = case_data(replace(case, truths=case.truths + case.instances), overrides)
    truths = [layer for layer in layers if layer[1]["metadata"][KEY].get("role") == "truth"]
    for layer in truths[len(case.truths) :]:
        as_true_objects(layer)
    return layers


def as_true_objects(truth: LayerData) -> LayerData:
    """Mark a truth's layer data as having an id per object, and give each object its own color."""
    _, options, _ = truth
    options.pop("colormap", None)
    options["metadata"][KEY] |= {"objects": True, "background": 0}
    return truth
