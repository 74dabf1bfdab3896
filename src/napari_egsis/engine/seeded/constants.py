"""The default method's fitted constants. `python -m benchmarks fit` derives and checks them.

Rates are relative to the affinity of two similar vertices that touch, which is about 1. Weights and
costs are in log-odds.
"""

from dataclasses import dataclass, replace

from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Constants:
    # The graph.
    deviation: float = 1.4
    """The weight of a vertex's standard deviation of color, relative to its mean color."""
    edge_width: float = 0.23
    """The share of a usual step in color over which an affinity falls by a factor of e."""
    link_affinity: float = 0.2
    """The affinity of two identical vertices that are linked as nearest neighbors."""
    link_position: float = 0.25
    """The weight of position in the search for nearest neighbors."""

    # Propagation.
    births: float = 0.002
    """The rate at which particles are born on whatever looks like their class."""
    border_births: float = 0.05
    """The birth rate on the image's border, for the class that surrounds the others."""
    likelihood: float = 0.5
    """The weight of appearance in a vertex's score."""
    nearness: float = 0.25
    """The weight of the geodesic distance to a seed in a vertex's score."""
    graph_smoothing: float = 2.0
    """The cost of an outline between two similar vertices."""

    # The outline in pixels.
    pixel_likelihood: float = 0.25
    """The weight of a pixel's own color."""
    pixel_smoothing: float = 5.0
    """The cost of an outline between two pixels of one color."""

    # A box alone.
    box_births: float = 0.004
    """The rate at which particles are born inside a box."""
    box_likelihood: float = 2.5
    box_smoothing: float = 15.0


def constants_for(settings: Settings, fitted: Constants = Constants()) -> Constants:
    """Adapt the constants to settings under which appearance is more reliable."""
    if settings.features == "dinov2":  # Similar tokens mean one object, even far apart.
        fitted = replace(
            fitted,
            link_affinity=3 * fitted.link_affinity,
            link_position=fitted.link_position / 3,
            nearness=2 * fitted.nearness,
            likelihood=fitted.likelihood / 2,
        )
    if settings.reach == "image":  # Appearance decides, wherever the strokes are.
        fitted = replace(fitted, births=20 * fitted.births)
    return fitted
