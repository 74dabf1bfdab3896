"""A 3 × 3 convolution followed by a ReLU.

Its innermost loop is written in LLVM's portable vectors, since numba does not keep sums in
registers by itself. `docs/benchmarks.md` compares it with numpy and onnxruntime.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel

_PIXELS, _LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 5, 16
"""A block of this many pixels and channels is summed at once, in as many registers as keep the
processor busy: eight of AVX-512's, or ten of AVX2's. The sums are the same either way."""
_PER_THREAD = 64_000_000
"""A thread is started for each this many multiplications."""


def convolved(padded: Array, matrix: Array, stride: int) -> Array:
    """Convolve (y, x, channel) values. Input and output have a one-pixel border of zeros.

    `matrix` has a row per input by y, x and channel, then the bias, and a multiple of 16 columns.
    """
    rows, columns = ((length - 2) // stride + 2 for length in padded.shape[:2])
    assert matrix.shape[0] == 9 * padded.shape[2] + 1
    assert not matrix.shape[1] % _LANES
    out = np.empty((rows, columns, matrix.shape[1]), np.float32)
    out[[0, -1]] = out[:, [0, -1]] = 0
    convolve = partial(_convolve, np.ascontiguousarray(padded, np.float32), matrix, stride, out)
    if (threads := min(out.size * len(matrix) // _PER_THREAD, config.NUMBA_NUM_THREADS)) < 2:
        convolve(0, rows - 2)
        return out
    first, *others = pairwise(np.linspace(0, rows - 2, threads + 1).astype(int).tolist())
    with ThreadPoolExecutor(threads) as pool:
        bands = [pool.submit(convolve, *band) for band in others]
        convolve(*first)
    for band in bands:
        band.result()
    return out


@intrinsic  # type: ignore[untyped-decorator]
def _block(_typing: Any, padded: Any, matrix: Any, out: Any, places: Any, lane: Any) -> Any:
    """Sum one block.

    `places` has the first pixel's flat input and output index, the input's step between pixels,
    and how many pixels follow in the row. Past the row's end, its last pixel is done again.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, weights, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        read, write, step, last = cgutils.unpack_tuple(builder, arguments[3])
        lane, vector, fast = arguments[4], ir.VectorType(ir.FloatType(), _LANES), ["fast"]
        _, width, channels = cgutils.unpack_tuple(builder, source.shape)
        outputs, run = builder.extract_value(weights.shape, 1), builder.mul(channels, lane.type(3))
        numbers = map(lane.type, range(_PIXELS))
        pixels = [builder.select(builder.icmp_signed("<", n, last), n, last) for n in numbers]
        reads = [builder.add(read, builder.mul(pixel, step)) for pixel in pixels]
        writes = [builder.add(write, builder.mul(pixel, outputs)) for pixel in pixels]

        def lanes(array: Any, start: Any) -> Any:
            first = builder.gep(array.data, [builder.add(start, lane)])
            return builder.bitcast(first, vector.as_pointer())

        def row_of_weights(row: Any) -> Any:
            return builder.load(lanes(weights, builder.mul(row, outputs)), align=4)

        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, lane.type(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

        bias = row_of_weights(builder.mul(run, lane.type(3)))
        sums = [cgutils.alloca_once_value(builder, bias) for _ in reads]
        with cgutils.for_range(builder, lane.type(3)) as y, cgutils.for_range(builder, run) as x:
            factors = row_of_weights(builder.add(builder.mul(y.index, run), x.index))
            shift = builder.add(builder.mul(y.index, builder.mul(width, channels)), x.index)
            for read, total in zip(reads, sums, strict=True):
                value = builder.load(builder.gep(source.data, [builder.add(read, shift)]))
                product = builder.fmul(repeated(value), factors, flags=fast)
                builder.store(builder.fadd(builder.load(total), product, flags=fast), total)
        for write, total in zip(writes, map(builder.load, sums), strict=True):
            positive = builder.fcmp_ordered(">", total, vector(None))
            builder.store(builder.select(positive, total, vector(None)), lanes(target, write), 4)

    return types.void(padded, matrix, out, places, types.intp), build


@kernel
def _convolve(padded: Array, matrix: Array, stride: int, out: Array, start: int, stop: int) -> None:
    (_, width, inputs), (_, columns, outputs) = padded.shape, out.shape
    for y in range(start, stop):
        for x in range(0, columns - 2, _PIXELS):
            read, write = (y * width + x) * stride * inputs, ((y + 1) * columns + x + 1) * outputs
            for lane in range(0, outputs, _LANES):
                _block(padded, matrix, out, (read, write, stride * inputs, columns - 3 - x), lane)
