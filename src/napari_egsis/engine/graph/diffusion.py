"""The density at which a class's particles settle: a random-walker solve (Grady, 2006)."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.graph.adjacency import Adjacency

_MAX_ITERATIONS = 400


def steady_state(
    adjacency: Adjacency,
    weights: Array,
    outflow: Array,
    inflow: Array,
    guess: Array,
    tolerance: float,
) -> Array:
    """Solve `outflow[i] u[i] - sum_j weights[ij] u[j] = inflow[i]` for each row of `inflow`.

    `outflow` is a vertex's degree plus the rate at which particles leave the graph there. The
    method is conjugate gradients from `guess`, preconditioned by Gauss-Seidel in Eisenstat's (1981)
    form.
    """
    scale = outflow**-0.5
    scaled = weights * scale.take(adjacency.edges[0]) * scale.take(adjacency.edges[1])
    values = scaled.take(adjacency.edge_of)
    firsts, middles, lasts = adjacency.starts[:-1], adjacency.middles, adjacency.starts[1:]
    limit = tolerance**2 * outflow.clip(max=np.median(outflow[::16])).sum()
    density = guess / scale

    def sweep(start: Array, stop: Array, source: Array, target: Array, down: bool = False) -> Array:
        _sweep(start, stop, adjacency.heads, values, source, target, down)
        return target

    for x, row in zip(density, inflow, strict=True):
        residual = sweep(firsts, lasts, x, row * scale - x)
        sweep(firsts, middles, residual, residual)
        direction, norm = residual.copy(), _dot(residual, residual)
        for _ in range(_MAX_ITERATIONS):
            if norm <= limit:
                break
            back = direction.copy()
            product = direction - sweep(middles, lasts, back, back, down=True)
            sweep(firsts, middles, product, product)
            product += back
            step = norm / _dot(product, direction)
            x += step * back
            residual -= step * product
            previous, norm = norm, _dot(residual, residual)
            direction *= norm / previous
            direction += residual
    return np.maximum(density * scale, 0)


def _dot(first: Array, second: Array) -> float:
    """A dot product without BLAS, whose rounding depends on its number of threads."""
    return float(np.einsum("i,i", first, second))


@kernel
def _sweep(
    starts: Array, stops: Array, heads: Array, values: Array, x: Array, out: Array, down: bool
) -> None:
    """Add to each vertex in turn the weighted `x` over a range of its arcs. `x` may be `out`."""
    for k in range(len(x)):
        i = np.uint32(len(x) - 1 - k if down else k)
        total = out[i]
        for a in range(starts[i], stops[i]):
            total += values[a] * x[heads[a]]
        out[i] = total
