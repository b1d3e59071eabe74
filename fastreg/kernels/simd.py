"""Vectors of eight float64 lanes for use inside kernels, with + - * and the functions below.

The width is a unit of layout (a cache line), not an instruction set: LLVM maps a vector to one
AVX-512 register, two AVX2 registers or four NEON ones. Offsets count elements from the start of an
array's data and are not checked. float32 is widened on load and rounded on store. No operation is
ever reordered.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its callers omit the first parameter, the typing context

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


vector = _VectorType("vector")


class Emitter:
    """Writes vector instructions into the function that Numba is compiling."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def data(self, array_type: Any, array: Any) -> Any:
        return self.context.make_array(array_type)(self.context, self.builder, array).data

    def at(self, pointer: Any, offset: Any) -> Any:
        return self.builder.gep(pointer, [_INT(offset) if isinstance(offset, int) else offset])

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))

    def splat(self, scalar: Any, count: int = LANES) -> Any:
        single = self.builder.insert_element(
            ir.VectorType(scalar.type, count)(None), scalar, _INT(0)
        )
        return self.shuffle(single, single, [0] * count)

    def fma(self, a: Any, b: Any, c: Any, *, exact: bool = False) -> Any:
        shape = f"v{a.type.count}{a.type.element.intrinsic_name}"
        return self.call(f"llvm.{'fma' if exact else 'fmuladd'}.{shape}", a.type, a, b, c)

    def load(self, pointer: Any) -> Any:
        return self.widen(self.builder.load(self._as_vector(pointer), align=1))

    def load_first(self, pointer: Any, count: Any) -> Any:
        build, source = self.builder, self._as_vector(pointer)
        stored = source.type.pointee
        result = cgutils.alloca_once_value(build, VECTOR(None))
        # A masked load is slow where it is emulated, and wherever it points at unmapped memory.
        with build.if_else(build.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
            with whole:
                build.store(self.load(pointer), result)
            with part, build.if_then(build.icmp_signed(">", count, count.type(0))):
                lanes = ir.VectorType(count.type, LANES)(list(range(LANES)))
                mask = build.icmp_signed("<", lanes, self.splat(count))
                name = f"llvm.masked.load.v{LANES}{stored.element.intrinsic_name}.p0"
                loaded = self.call(name, stored, source, _INT(1), mask, stored(None))
                build.store(self.widen(loaded), result)
        return build.load(result)

    def store(self, pointer: Any, value: Any) -> None:
        if pointer.type.pointee != value.type.element:
            value = self.builder.fptrunc(value, ir.VectorType(pointer.type.pointee, LANES))
        self.builder.store(value, self._as_vector(pointer), align=1)

    def prefetch(self, pointer: Any) -> None:
        address = self.builder.bitcast(pointer, cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    def _as_vector(self, pointer: Any) -> Any:
        return self.builder.bitcast(
            pointer, ir.VectorType(pointer.type.pointee, LANES).as_pointer()
        )

    def widen(self, value: Any) -> Any:
        return value if value.type == VECTOR else self.builder.fpext(value, VECTOR)


def lowering(signature: Any, emit: Any) -> Any:
    """An `@intrinsic`'s result. `emit` gets an Emitter and the arguments, arrays as pointers."""

    def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
        e = Emitter(context, builder)
        pairs = zip(called.args, values, strict=True)
        return emit(e, *(e.data(t, v) if isinstance(t, types.Array) else v for t, v in pairs))

    return signature, generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    return lowering(vector(array, types.intp), lambda e, p, i: e.load(e.at(p, i)))


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """The first `count` elements, then zeros. Memory past them is not read."""
    signature = vector(array, types.intp, types.intp)
    return lowering(signature, lambda e, p, i, n: e.load_first(e.at(p, i), n))


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    return lowering(
        types.void(array, types.intp, vector), lambda e, p, i, v: e.store(e.at(p, i), v)
    )


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line. An offset outside the array is harmless."""
    return lowering(types.void(array, types.intp), lambda e, p, i: e.prefetch(e.at(p, i)))


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    return lowering(vector(types.float64), Emitter.splat)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return lowering(vector(vector, vector, vector), Emitter.fma)


@intrinsic
def product_error(_: Any, a: Any, b: Any, product: Any) -> Any:
    """a * b - product with one rounding: exact when `product` is the rounded a * b."""
    signature = vector(vector, vector, vector)
    return lowering(signature, lambda e, a, b, p: e.fma(a, b, e.builder.fneg(p), exact=True))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(e: Emitter, value: Any) -> Any:
        for distance in (4, 2, 1):
            partner = e.shuffle(value, value, [lane ^ distance for lane in range(LANES)])
            value = e.builder.fadd(value, partner)
        return e.builder.extract_element(value, _INT(0))

    return lowering(types.float64(vector), emit)


@intrinsic
def unequal_lanes(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit k is set if lane k differs, or is NaN."""

    def emit(e: Emitter, a: Any, b: Any) -> Any:
        bits = e.builder.bitcast(e.builder.fcmp_unordered("!=", a, b), ir.IntType(LANES))
        return e.builder.zext(bits, ir.IntType(64))

    return lowering(types.int64(vector, vector), emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return lowering(types.int64(types.int64), lambda e, x: e.builder.cttz(x, cgutils.false_bit))


@intrinsic
def load_transposed(_: Any, array: Any, offset: Any, step: Any, runs: Any, count: Any) -> Any:
    """Eight vectors: lane k of vector i is `array[offset + k * step + i]`.

    Only k < runs and i < count are read; the rest are zero.
    """
    tile = types.UniTuple(vector, LANES)

    def emit(e: Emitter, pointer: Any, offset: Any, step: Any, runs: Any, count: Any) -> Any:
        build, rows = e.builder, []
        for k in map(step.type, range(LANES)):
            length = build.select(build.icmp_signed("<", k, runs), count, count.type(0))
            rows.append(e.load_first(e.at(pointer, build.add(offset, build.mul(k, step))), length))
        for bit in (1, 2, 4):  # each stage swaps one bit of the row number with that of the lane
            low = [(lane ^ bit) + LANES if lane & bit else lane for lane in range(LANES)]
            high = [lane + LANES if lane & bit else lane ^ bit for lane in range(LANES)]
            rows = [
                e.shuffle(rows[k & ~bit], rows[k | bit], high if k & bit else low)
                for k in range(LANES)
            ]
        return e.context.make_tuple(build, tile, rows)

    return lowering(tile(array, *[types.intp] * 4), emit)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return lowering(
            vector(vector, vector), lambda e, a, b: getattr(e.builder, instruction)(a, b)
        )

    @overload(operation)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        return (lambda a, b: apply(a, b)) if a == b == vector else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
