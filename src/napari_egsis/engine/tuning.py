from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tuning:
    lightness: float = 0.7
    slic_rounds: int = 4
    # graph
    edge_lightness: float = 0.28
    deviation: float = 1.4
    border_step: float = 0.17
    local_scale: float = 0.39
    edge_width: float = 0.23
    edge_floor: float = 0.00052
    link_weight: float = 0.21
    link_width: float = 0.45
    link_position: float = 2.4
    descriptor: float = 1.0
    # appearance
    palette_width: float = 0.89
    palette_falloff: float = 11.0
    palette_floor: float = 0.037
    descriptor_looks: float = 1.0
    descriptor_width: float = 0.2
    # spread
    rounds: int = 2
    hold: float = 6.6
    hold_power: float = 0.21
    looks_edges: float = 1.6
    looks_inflow: float = 0.00077
    frame_inflow: float = 0.015
    balance: float = 0.09
    looks: float = 0.39
    path: float = 0.25
    path_floor: float = 0.12
    path_looks: float = 0.93
    path_power: float = 2.9
    surround: float = 0.061
    relearn: float = 1.0
    sharpness: float = 1.4
    smoothing: float = 0.81
    cut_width: float = 1.6
    cut_floor: float = 0.12
    prune: bool = True
    tolerance: float = 1e-4
    # pixels
    doubt: float = 0.25
    commit: float = 0.98
    near_width: float = 2.7
    color_width: float = 2.8
    color_spread: float = 0.85
    pixel_graph: float = 0.47
    pixel_cap: float = 0.48
    pixel_looks: float = 0.47
    pixel_floor: float = 0.011
    graph_width: float = 0.55
    pixel_smoothing: float = 10.0
    step_width: float = 2.7
    step_local: float = 0.064
    step_floor: float = 0.019
    band: float = 1.1
    band_width: float = 1.0
    band_blur: float = 0.029
    band_floor: float = 0.034
    band_fit: float = 0.4
    band_slope: float = 0.36
    band_shift: float = 23.0
    band_reach: float = 6.0
    band_bias: float = -0.78
    pixel_like: float = 0.18
    pixel_sharp: float = 0.62
    free_margin: float = 3.0
    surround_slope: float = 6.0
    surround_paths: float = 0.7
    local_looks: float = 0.23
    # box
    box_rounds: int = 4
    box_power: float = 3.1
    box_floor: float = 0.1
    box_leak: float = 0.0037
    box_centre: float = 0.2
    box_enclosure: float = 0.35
    box_stay: float = 1.6
    box_level: float = 0.69
    box_near: float = 0.18
    box_smoothing: float = 8.5
    box_width: float = 0.99
    box_cut_floor: float = 0.12
    box_sharp: float = 3.0
    box_relearn: float = 0.38
    box_looks: float = 3.3
    box_cap: float = 5.8
    box_bias: float = -0.74
    box_keep: float = 0.35
    box_memory: float = 0.2
    box_margin: float = 0.5
    context_near: float = 10.0
    context_far: float = 24.0
    context_knee: float = 4.0
    context_dark: float = 1.0
    context_grain: float = 1.0
    grain_knee: float = 1.0
    color_looks: float = 1.0
    confidence: float = 2.0


def tuning_for(settings):
    return TUNINGS[settings.reach]


TUNINGS = {
    "local": Tuning(),
    "image": replace(
        Tuning(),
        prune=False,
        path=0.0,
        looks=1.0,
        link_position=0.3,
        frame_inflow=0.0,
        surround=0.0,
        looks_inflow=0.1,
    ),
}
