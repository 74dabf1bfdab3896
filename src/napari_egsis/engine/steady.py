"""The density at which a class's particles settle, found by one sparse solve."""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.network import Network

_MAX_ITERATIONS = 400


def steady_state(
    network: Network, weights: Array, outflow: Array, inflow: Array, guess: Array, tolerance: float
) -> Array:
    """Solve `outflow[i] u[i] - sum_j weights[ij] u[j] = inflow[i]`, starting from `guess`.

    `outflow` is a vertex's degree plus the rate at which particles leave the graph there.
    """
    scale = outflow**-0.5
    scaled = weights * scale[network.edges[0]] * scale[network.edges[1]]
    density = guess / scale
    _solve(
        network.starts,
        network.middles,
        network.heads,
        scaled[network.edge_of],
        inflow * scale,
        density,
        tolerance**2 * outflow.clip(max=np.median(outflow[::16])).sum(),
    )
    return np.maximum(density * scale, 0)


@kernel
def _sweep_up(starts: Array, middles: Array, heads: Array, values: Array, x: Array) -> None:
    for i in range(len(x)):
        total = x[i]
        for a in range(starts[i], middles[i]):
            total += values[a] * x[heads[a]]
        x[i] = total


@kernel
def _sweep_down(starts: Array, middles: Array, heads: Array, values: Array, x: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for a in range(middles[i], starts[i + 1]):
            total += values[a] * x[heads[a]]
        x[i] = total


@kernel
def _solve(
    starts: Array, middles: Array, heads: Array, values: Array, rhs: Array, x: Array, limit: float
) -> None:
    """Conjugate gradients on I - W, preconditioned by Gauss-Seidel in Eisenstat's (1981) form."""
    count = len(x)
    residual, back, product = rhs - x, np.empty(count), np.empty(count)
    for i in range(count):
        for a in range(starts[i], starts[i + 1]):
            residual[i] += values[a] * x[heads[a]]
    _sweep_up(starts, middles, heads, values, residual)
    direction, norm = residual.copy(), 0.0
    for i in range(count):
        norm += residual[i] * residual[i]
    for _ in range(_MAX_ITERATIONS):
        if norm <= limit:
            break
        for i in range(count):
            back[i] = direction[i]
        _sweep_down(starts, middles, heads, values, back)
        for i in range(count):
            product[i] = direction[i] - back[i]
        _sweep_up(starts, middles, heads, values, product)
        curvature = 0.0
        for i in range(count):
            product[i] += back[i]
            curvature += product[i] * direction[i]
        step, previous, norm = norm / curvature, norm, 0.0
        for i in range(count):
            x[i] += step * back[i]
            residual[i] -= step * product[i]
            norm += residual[i] * residual[i]
        for i in range(count):
            direction[i] = residual[i] + norm / previous * direction[i]
