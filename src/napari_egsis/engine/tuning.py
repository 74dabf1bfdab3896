"""The default method's constants, fitted on half of each evaluation set (docs/method.md).

Colors are in the units of `picture.py`, distances in superpixels, and scores in log-odds.
"""

from dataclasses import dataclass, replace

from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Tuning:
    # The graph.
    lightness: float = 0.7
    """The weight of lightness beside hue, since shading varies within an object."""
    edge_lightness: float = 0.28
    """A further such weight, in the graph's edges only."""
    deviation: float = 1.4
    """The weight of a superpixel's deviation beside its mean color."""
    descriptor: float = 20.0
    """The weight of any further features."""
    local_scale: float = 0.39
    """From 0 to 1: how far an edge is judged against its surroundings, not the whole image."""
    edge_width: float = 0.23
    """The unlikeness over which the weight of a touching edge falls by a factor of e."""
    edge_floor: float = 0.00052
    link_weight: float = 0.21
    """The weight of an edge between look-alikes that do not differ at all."""
    link_width: float = 0.45
    link_position: float = 0.24
    """The weight of position in the search for look-alikes."""

    # What each class looks like.
    palette_width: float = 0.89
    """How far a sample counts towards similar colors."""
    palette_floor: float = 0.037
    """The evidence that every class has for every color."""
    color_looks: float = 1.0
    descriptor_looks: float = 1.0
    descriptor_width: float = 0.2

    # The spread over the graph.
    rounds: int = 2
    """Each further round learns the classes' looks from the one before."""
    relearn: float = 1.0
    """The weight of that earlier result beside the seeds."""
    hold: float = 5.0
    """The rate at which a source exchanges its particles for its own class's."""
    looks_edges: float = 1.6
    """How much an edge weakens where the classes' looks change."""
    looks_inflow: float = 0.00077
    """The rate at which particles are born on whatever looks like their class."""
    frame_inflow: float = 0.015
    """The same on the image's frame, for a class that surrounds the others."""
    looks: float = 0.39
    """The weight of looks in a superpixel's score."""
    path: float = 0.25
    """The weight of the shortest path to a seed."""
    path_power: float = 2.9
    """An edge's length in that path is its unlikeness to this power, plus `path_floor`."""
    path_floor: float = 0.12
    smoothing: float = 0.81
    """The cost of an outline between two like superpixels."""
    cut_width: float = 1.6
    prune: bool = True
    """Whether parts that hold no seed are dropped."""

    # The outline in pixels.
    doubt: float = 0.25
    """A superpixel whose best class leads by less is opened to its pixels."""
    commit: float = 0.98
    """The lead that the graph's decision has there."""
    pixel_cap: float = 0.48
    """The greatest lead that a superpixel hands to its pixels."""
    pixel_graph: float = 0.55
    """The weight of that lead."""
    pixel_looks: float = 0.47
    """The weight of the pixel's own color."""
    settled: float = 2.5
    """A pixel whose best class leads by this much stays out of the cut, which saves time."""
    pixel_smoothing: float = 10.0
    """The cost of an outline between two pixels of one color."""
    step_width: float = 2.9
    """The color step that halves this cost."""
    step_floor: float = 0.019

    # A trimap's band.
    band: float = 1.1
    """The weight of a pixel's place across the band."""
    band_shift: float = 18.0
    """The score that moves the graph's outline from the band's middle to where colors change."""

    # A box alone.
    box_enclosure: float = 0.45
    """The weight, in the first guess, of lying behind strong edges."""
    box_stay: float = 1.6
    """The weight of how long a particle stays inside."""
    box_leak: float = 0.0037
    box_level: float = 0.69
    """The share of both at which the guess turns from background to object."""
    box_near: float = 0.18
    """How fast the outside loses its say on the background's looks, with distance."""
    box_relearn: float = 0.38
    box_looks: float = 3.3
    box_bias: float = -0.74
    box_smoothing: float = 8.5


def tuning_for(settings: Settings) -> Tuning:
    tuning = Tuning()
    if settings.features == "dinov2":  # Likeness now means one object, even far apart.
        tuning = replace(
            tuning,
            descriptor=10.0,
            edge_width=0.19,
            link_weight=0.81,
            link_width=0.64,
            link_position=0.068,
            color_looks=1.7,
            descriptor_looks=1.2,
            descriptor_width=0.11,
            relearn=2.4,
            looks_edges=0.96,
            frame_inflow=0.037,
            looks=0.2,
            path=0.82,
            smoothing=0.28,
        )
    if settings.reach == "image":  # Looks decide, wherever the seeds are.
        tuning = replace(
            tuning,
            prune=False,
            path=0.0,
            frame_inflow=0.0,
            descriptor=7.0,
            link_position=0.03,
            color_looks=0.5,
            descriptor_looks=1.8,
            descriptor_width=0.35,
            looks_edges=1.0,
            looks_inflow=0.07,
            looks=0.5,
            smoothing=1.3,
            pixel_graph=2.6,
            pixel_looks=0.21,
            pixel_smoothing=4.0,
        )
    return tuning
