"""The register tile of the Gram kernel: one panel's transpose times up to three panels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features

from fastreg.kernels.simd import LANES, Emitter, intrinsic, lowering

# The accumulators must stay in registers. AVX-512 has room for 32 vectors, other processors for 8.
_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
REGISTER_LANES = 8 if "+avx512f" in _FEATURES else 4  # float64 numbers multiplied at once, at most
_HEIGHT, WIDEST = (8, 3) if REGISTER_LANES == 8 else (4, 1)


@intrinsic
def add_tile(_: Any, panels: Any, where: Any, out: Any, into: Any, source: Any, ahead: Any) -> Any:
    """Add A'B to a tile of `out` that is 8 high and w panels wide, from 1 + w cache lines a row.

    A row of a panel is a cache line: 8 float64 or 16 float32, which are multiplied and summed in
    their own precision. `out` is float64, and A is 8 columns of a panel.

    `where` is (offset of panel A, offset of the w panels B, distance between panels, rows, w), and
    `into` is (offset, row step). To hide the wait for memory behind the arithmetic, row i also
    prefetches `source[a + (i % 16) b + (i // 16) c]`, with `ahead` = (a, b, c).
    """
    across = LANES * 64 // panels.dtype.bitwidth

    def emit(
        e: Emitter, panels: Any, where: Any, out: Any, into: Any, source: Any, ahead: Any
    ) -> None:
        build = e.builder
        left, right, distance, rows, width = cgutils.unpack_tuple(build, where)
        corner, out_step = cgutils.unpack_tuple(build, into)
        a, b, c = cgutils.unpack_tuple(build, ahead)
        index, line = rows.type, ir.VectorType(panels.type.pointee, across)

        def load_line(pointer: Any) -> Any:
            return build.load(build.bitcast(pointer, line.as_pointer()), align=1)

        def accumulate(lanes: range, count: int) -> None:
            cells = [(k, j) for k in lanes for j in range(count)]
            sums = {cell: cgutils.alloca_once_value(build, line(None)) for cell in cells}
            out_rows = {
                k: e.at(out, build.add(corner, build.mul(index(k), out_step))) for k in lanes
            }
            places = {
                (k, j, lane): e.at(out_rows[k], across * j + lane)
                for k, j in cells
                for lane in range(0, across, LANES)
            }
            for place in places.values():
                e.prefetch(place)
            with cgutils.for_range(build, rows) as loop:
                i = loop.index
                fine = build.mul(build.and_(i, index(15)), b)
                coarse = build.mul(build.udiv(i, index(16)), c)
                e.prefetch(e.at(source, build.add(a, build.add(fine, coarse))))
                row = e.at(panels, build.mul(i, index(across)))
                starts = [build.add(right, build.mul(index(j), distance)) for j in range(count)]
                values = [load_line(e.at(row, start)) for start in starts]
                for k in lanes:
                    factor = e.splat(build.load(e.at(e.at(row, left), k)), across)
                    for j, value in enumerate(values):
                        build.store(e.fma(factor, value, build.load(sums[k, j])), sums[k, j])
            for (k, j, lane), place in places.items():
                whole = build.load(sums[k, j])
                part = e.shuffle(whole, whole, list(range(lane, lane + LANES)))
                e.store(place, build.fadd(e.load(place), e.widen(part)))

        for count in range(1, WIDEST + 1):
            with build.if_then(build.icmp_signed("==", width, index(count))):
                for top in range(0, LANES, _HEIGHT):
                    accumulate(range(top, top + _HEIGHT), count)

    where, into, ahead = (types.UniTuple(types.intp, length) for length in (5, 2, 3))
    return lowering(types.void(panels, where, out, into, source, ahead), emit)
