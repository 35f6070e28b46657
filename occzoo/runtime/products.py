"""Products of small matrices within a kernel. BLAS spends much of such a call on packing them, and on its threads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from occzoo.runtime.kernels import Matrix, helper

WIDTHS = 16  # the widths of matrices must be multiples of this
# A tile of the result, which must stay in the processor's registers.
_ROWS, _COLUMNS = 4, 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8


@intrinsic
def _tile(_typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any, adding: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        arrays = [context.make_array(left)(context, builder, each) for each in arguments[:3]]
        shapes = [cgutils.unpack_tuple(builder, each.shape) for each in arrays]
        vector, word = ir.VectorType(ir.DoubleType(), _COLUMNS), ir.IntType(64)
        zeros, lanes = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), _COLUMNS), None)

        def entry(array: int, i: Any, j: Any) -> Any:
            return builder.gep(arrays[array].data, [builder.add(builder.mul(i, shapes[array][1]), j)])

        def stretch(array: int, i: Any) -> Any:
            return builder.bitcast(entry(array, i, arguments[4]), vector.as_pointer())

        # A tile that overhangs works out the last row more than once.
        last, rows = (
            builder.sub(shapes[2][0], word(1)),
            (builder.add(arguments[3], word(i)) for i in range(_ROWS)),
        )
        sums = {}
        for i in (builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows):
            start = builder.select(arguments[5], builder.load(stretch(2, i), align=8), zeros)
            sums[i] = cgutils.alloca_once_value(builder, start)
        with cgutils.for_range(builder, shapes[0][1]) as loop:
            values = builder.load(stretch(1, loop.index), align=8)
            for i, total in sums.items():
                one = builder.insert_element(zeros, builder.load(entry(0, i, loop.index)), word(0))
                term = builder.fmul(builder.shuffle_vector(one, zeros, lanes), values, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in sums.items():
            builder.store(builder.load(total), stretch(2, i), align=8)
        return context.get_dummy_value()

    return types.void(left, right, out, types.int64, types.int64, types.boolean), generate


@helper
def multiply(left: Matrix, right: Matrix, out: Matrix, adding: bool) -> None:
    """Set `out` to `left @ right`, or add that to it."""
    for column in range(0, out.shape[1], _COLUMNS):
        for row in range(0, out.shape[0], _ROWS):
            _tile(left, right, out, row, column, adding)


@helper
def transpose(matrix: Matrix, out: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = matrix[j, i]
