from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tuning:
    lightness: float = 0.7
    slic_rounds: int = 4
    # graph
    edge_lightness: float = 0.9
    deviation: float = 0.6
    border_step: float = 0.2
    local_scale: float = 0.3
    edge_width: float = 0.35
    edge_floor: float = 0.001
    link_weight: float = 0.3
    link_width: float = 0.35
    link_position: float = 3.0
    descriptor: float = 1.0
    # appearance
    palette_width: float = 3.0
    palette_falloff: float = 2.5
    palette_floor: float = 0.05
    descriptor_looks: float = 1.0
    descriptor_width: float = 0.2
    # spread
    rounds: int = 2
    hold: float = 10.0
    hold_power: float = 0.5
    looks_edges: float = 1.0
    looks_inflow: float = 0.0005
    frame_inflow: float = 0.005
    balance: float = 0.3
    looks: float = 0.2
    path: float = 0.5
    path_floor: float = 0.1
    path_looks: float = 1.0
    path_power: float = 1.5
    surround: float = 0.2
    relearn: float = 0.5
    sharpness: float = 3.0
    smoothing: float = 0.5
    cut_width: float = 1.0
    cut_floor: float = 0.05
    prune: bool = True
    tolerance: float = 1e-4
    # pixels
    doubt: float = 0.3
    commit: float = 1.0
    near_width: float = 1.0
    color_width: float = 3.0
    color_spread: float = 0.5
    pixel_graph: float = 0.5
    pixel_cap: float = 3.0
    pixel_looks: float = 0.2
    pixel_floor: float = 0.01
    graph_width: float = 0.7
    pixel_smoothing: float = 2.0
    step_width: float = 3.0
    step_local: float = 0.3
    step_floor: float = 0.03
    band: float = 1.0
    band_blur: float = 0.05
    band_floor: float = 0.02
    band_fit: float = 0.4
    band_slope: float = 2.0
    band_shift: float = 9.0
    band_reach: float = 6.0
    band_bias: float = 0.0
    pixel_like: float = 0.7
    pixel_sharp: float = 2.0
    free_margin: float = 3.0
    surround_slope: float = 6.0
    surround_paths: float = 0.7
    local_looks: float = 0.2
    # box
    box_rounds: int = 4
    box_power: float = 1.5
    box_floor: float = 0.05
    box_leak: float = 0.001
    box_centre: float = 0.7
    box_enclosure: float = 0.7
    box_stay: float = 0.7
    box_level: float = 0.5
    box_near: float = 0.1
    box_smoothing: float = 2.0
    box_width: float = 1.0
    box_cut_floor: float = 0.05
    box_sharp: float = 4.0
    box_relearn: float = 0.5
    box_looks: float = 0.7
    box_cap: float = 4.0
    box_bias: float = 0.0
    box_keep: float = 0.2
    box_memory: float = 0.3
    box_margin: float = 0.5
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
