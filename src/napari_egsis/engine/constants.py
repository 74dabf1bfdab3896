"""The default method's fitted constants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    deviation: float = 1.4
    ridge: float = 0.1
    local_scale: float = 0.4
    edge_width: float = 0.23
    edge_floor: float = 0.0001
    link_weight: float = 0.2
    link_width: float = 0.45
    link_position: float = 0.25
    descriptor: float = 1.0
    cut_width: float = 1.6
    path_power: float = 3.0
    path_floor: float = 0.12
    depth: int = 7
    floor: float = 0.02
    lda: float = 1.0
    lda_ridge: float = 1.0
    lda_cap: float = 3.0
    hist: float = 1.0
    rounds: int = 2
    relearn: float = 1.0
    first: float = 0.1
    hold: float = 5.0
    births: float = 0.001
    frame: float = 0.015
    likelihood: float = 0.5
    path: float = 0.25
    graph_smoothing: float = 1.0
    prune: bool = True
    dab: float = 0.5
    dab_offset: float = 0.0
    dab_learn: float = 0.0
    commit: float = 0.5
    cap: float = 0.5
    pixel_graph: float = 0.5
    own: float = 0.5
    settled: float = 2.5
    pixel_smoothing: float = 8.0
    step: float = 1.0
    doubt: float = 0.25
    band: float = 0.8
    ramp: float = 2.0
    band_graph: float = 1.0
    box_leak: float = 0.004
    box_stay: float = 2.0
    box_level: float = 0.7
    box_near: float = 0.18
    box_relearn: float = 0.4
    box_likelihood: float = 3.3
    box_bias: float = -0.7
    box_smoothing: float = 8.5
    box_rounds: int = 4
    box_out: float = 1.0
    box_sources: float = 1.0
    a: float = 0.0
    b: float = 0.0
    c: float = 0.0


def constants_for(settings):
    if settings.reach == "image":
        return Constants(prune=False, path=0, frame=0, births=0.07, likelihood=0.5, first=1, link_position=0.03, rounds=1, pixel_graph=2)
    return Constants()
