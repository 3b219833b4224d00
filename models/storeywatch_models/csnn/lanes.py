"""Eight float64 in one vector, for numba.

A CSNN's layers are too narrow, and their widths known too late, for the compiler to vectorise
them. LLVM splits these vectors into whatever registers the processor has. Nothing checks bounds.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
"""Callers leave out the first argument, which numba's own annotation does not say."""

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)

_SATURATED = 20.0
"""Beyond this, tanh is ±1 in float64."""
_ROUNDER = 1.5 * 2.0**52 + 1023
"""Adding it rounds to an integer k, and leaves the exponent bits of 2^k lowest in the mantissa."""
_PADE = [math.comb(6, k) / math.perm(12, k) * 2**k for k in range(7)]
"""exp(2r) = p(r) / p(−r) to 1e-17 for |r| ≤ ln(2)/4; these are p's coefficients."""


class _Lanes(types.Type):
    """The numba type of a vector."""


_lanes = _Lanes("Lanes")


@extending.register_model(_Lanes)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


def padded(width: int, vectors: int = 1) -> int:
    """`width`, rounded up to a multiple of so many vectors."""
    return width + -width % (vectors * LANES)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, args)


def _constant(value: float) -> Any:
    return _VECTOR([value] * LANES)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """array[start : start + LANES] of a contiguous array, by flat index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """array[start : start + LANES] = value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.none(array, types.intp, _lanes), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """A number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", *args)

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def tanh(_: Any, value: Any) -> Any:
    """(e − 1) / (e + 1) with e = exp(2x) = 2^k · p(r) / p(−r): one division, and no branch."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fused(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, "fmuladd", a, b, c)

        x = args[0]
        for beyond, bound in ((">", _constant(_SATURATED)), ("<", _constant(-_SATURATED))):
            x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
        rounded = fused(x, _constant(2 / math.log(2)), _constant(_ROUNDER))
        r = fused(builder.fsub(rounded, _constant(_ROUNDER)), _constant(-math.log(2) / 2), x)
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([52] * LANES))
        power = builder.bitcast(exponent, _VECTOR)

        p = [_constant(coefficient) for coefficient in _PADE]
        r2 = builder.fmul(r, r)
        even = fused(builder.fmul(r2, r2), fused(r2, p[6], p[4]), fused(r2, p[2], p[0]))
        odd = builder.fmul(r, fused(r2, fused(r2, p[5], p[3]), p[1]))
        less, more = builder.fsub(power, _constant(1.0)), builder.fadd(power, _constant(1.0))
        return builder.fdiv(
            fused(more, odd, builder.fmul(less, even)), fused(less, odd, builder.fmul(more, even))
        )

    return _lanes(_lanes), emit
