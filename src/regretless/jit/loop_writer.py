"""Write an `elementwise` function as LLVM IR: a SIMD loop whose sums have a fixed order.

LLVM's own vectoriser chooses the order from the arrays' addresses and from what it knows of their
length. Here it depends on the length alone, so fusing or specialising a loop changes no result.
"""

from collections.abc import Callable
from types import FunctionType

from llvmlite import ir
from numba import types

from regretless.jit.array_lowering import WORD
from regretless.jit.loop_tracing import Argument, Block, Reduction, SymbolicArray, trace_block
from regretless.jit.numba_compat import cgutils

FLOAT_TYPES = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
VECTOR_BITS = 256
# The independent partial results of a long loop, which hide the latency of an addition.
PARTIAL_COUNT = 4


class LoopWriter:
    """Writes a loop over groups of blocks, a loop over blocks, and then blocks of halving width."""

    def __init__(self, function: FunctionType, parameter_types: tuple[types.Type, ...]) -> None:
        self.function, self.parameter_types = function, parameter_types
        # Arithmetic has the highest precision among the arguments.
        dtypes = [getattr(item, "dtype", item) for item in parameter_types]
        dtype = types.float64 if types.float64 in dtypes else types.float32
        self.element, self.lane_count = FLOAT_TYPES[dtype], VECTOR_BITS // dtype.bitwidth
        # The return type must be known first, so the function is traced once and discarded.
        self.reductions: list[Reduction] = []
        self._begin_function("discarded")
        self.reductions = self._trace_block(self.lane_count, WORD(0))

    def write_function(self, symbol: str) -> ir.FunctionType:
        """Write the function into `module`, and return its type. It returns an array of totals."""
        builder, width = self._begin_function(symbol), self.lane_count
        length = builder.function.args[self.length_index]
        vector_type = ir.VectorType(self.element, width)
        identities = [vector_type([item.identity] * width) for item in self.reductions]
        group_end = builder.and_(length, WORD(-width * PARTIAL_COUNT))
        with builder.if_then(builder.icmp_unsigned("!=", group_end, WORD(0))):
            skipping_block = builder.function.entry_basic_block
            partials = self._write_loop(WORD(0), group_end, [identities] * PARTIAL_COUNT)
            while len(partials) > 1:
                pairs = zip(partials[::2], partials[1::2])
                partials = [self._combine_totals(*pair) for pair in pairs]
            last_block = builder.block
        totals = self._merge_values((identities, skipping_block), (partials[0], last_block))

        block_end = builder.and_(length, WORD(-width))
        totals = self._write_if(
            builder.icmp_unsigned("!=", group_end, block_end),
            totals,
            lambda totals: self._write_loop(group_end, block_end, [totals])[0],
        )
        while width := width // 2:
            start = builder.and_(length, WORD(-2 * width))
            totals = self._write_if(
                builder.icmp_unsigned("!=", builder.and_(length, WORD(width)), WORD(0)),
                self._combine_totals(*(self._extract_lanes(totals, i, width) for i in (0, width))),
                lambda totals: self._write_block(width, start, totals),  # noqa: B023
            )
        totals = [builder.extract_element(vector, WORD(0)) for vector in totals]
        if self.element != ir.DoubleType():
            totals = [builder.fpext(total, ir.DoubleType()) for total in totals]
        builder.ret(cgutils.pack_array(builder, totals, ir.DoubleType()))
        return builder.function.ftype

    def _begin_function(self, symbol: str) -> ir.IRBuilder:
        parameters = []
        for item in self.parameter_types:
            is_array = isinstance(item, types.Array)
            parameters += (
                [FLOAT_TYPES[item.dtype].as_pointer(), WORD] if is_array else [self.element]
            )
        result_type = ir.ArrayType(ir.DoubleType(), len(self.reductions))
        self.module = ir.Module(symbol)
        function = ir.Function(self.module, ir.FunctionType(result_type, parameters), symbol)
        words = iter(function.args)
        self.arguments: list[Argument] = [
            SymbolicArray(next(words), next(words))
            if isinstance(item, types.Array)
            else next(words)
            for item in self.parameter_types
        ]
        self.builder = ir.IRBuilder(function.append_basic_block())
        return self.builder

    def _trace_block(self, width: int, start: ir.Value) -> list[Reduction]:
        block = Block(self.builder, ir.VectorType(self.element, width), start)
        terms, length = trace_block(self.function, block, self.arguments)
        self.length_index = self.builder.function.args.index(length)
        return terms

    def _write_block(self, width: int, start: ir.Value, totals: list[ir.Value]) -> list[ir.Value]:
        return list(map(Reduction.accumulate_terms, self._trace_block(width, start), totals))

    def _write_loop(
        self, start: ir.Value, stop: ir.Value, initial_totals: list[list[ir.Value]]
    ) -> list[list[ir.Value]]:
        """Write a loop that runs at least once, with a block for each of `initial_totals`."""
        builder, width = self.builder, self.lane_count
        entry, body, end = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        (index,) = self._merge_values(([start], entry))
        variables = [self._merge_values((totals, entry)) for totals in initial_totals]
        results, next_index = [], index
        for totals in variables:
            results.append(self._write_block(width, next_index, totals))
            next_index = builder.add(next_index, WORD(width), flags=["nuw", "nsw"])
            for variable, value in zip(totals, results[-1]):
                variable.add_incoming(value, body)
        index.add_incoming(next_index, body)
        branch = builder.cbranch(builder.icmp_unsigned("<", next_index, stop), body, end)
        branch.set_metadata("llvm.loop", self._create_loop_metadata())
        builder.position_at_end(end)
        return results

    def _write_if(
        self,
        condition: ir.Value,
        totals: list[ir.Value],
        write_body: Callable[[list[ir.Value]], list[ir.Value]],
    ) -> list[ir.Value]:
        skipped = totals, self.builder.block
        with self.builder.if_then(condition):
            executed = write_body(totals), self.builder.block
        return self._merge_values(skipped, executed)

    def _merge_values(self, *sources: tuple[list[ir.Value], ir.Block]) -> list[ir.Value]:
        """Return a phi node for each value that the given predecessor blocks pass."""
        nodes = [self.builder.phi(value.type) for value in sources[0][0]]
        for values, block in sources:
            for node, value in zip(nodes, values):
                node.add_incoming(value, block)
        return nodes

    def _combine_totals(self, first: list[ir.Value], second: list[ir.Value]) -> list[ir.Value]:
        pairs = zip(self.reductions, first, second)
        return [reduction.combine_vectors(self.builder, a, b) for reduction, a, b in pairs]

    def _extract_lanes(self, vectors: list[ir.Value], start: int, width: int) -> list[ir.Value]:
        indices = ir.VectorType(ir.IntType(32), width)(list(range(start, start + width)))
        return [self.builder.shuffle_vector(vector, vector, indices) for vector in vectors]

    def _create_loop_metadata(self) -> ir.MDValue:
        """Return the node that lets LLVM unroll a loop only if its length is a constant."""
        option = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        node = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        node.operands = (node, option)
        return node
