"""The uses of Numba's private Python interfaces, apart from those of `array_lowering`.

They halve the compilation time and expose the object code. `pyproject.toml` pins the minor
version of Numba with which they are tested.
"""

import re
from types import FunctionType
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, intrinsics
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.datamodel import DataModelManager
from numba.core.dispatcher import Dispatcher
from numba.core.environment import Environment, lookup_environment
from numba.core.errors import UnsupportedBytecodeError
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.typing.templates import AttributeTemplate, Signature, infer_getattr
from numba.core.untyped_passes import InlineClosureLikes

from regretless.jit.array_lowering import ArrayLower
from regretless.jit.loader import ObjectCode

__all__ = [
    "AttributeTemplate",
    "BaseContext",
    "DataModelManager",
    "Signature",
    "UnsupportedBytecodeError",
    "cgutils",
    "impl_ret_borrowed",
    "infer_getattr",
]

_ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"
_ALLOCATORS = ("NRT_MemInfo_alloc", "NRT_MemInfo_new", "NRT_adapt", "NRT_get_api")
_REWRITING_PASSES = InlineClosureLikes, NopythonRewrites
_EMPTY_REFERENCE_COUNTING = """
define void @NRT_incref(ptr %info) alwaysinline { ret void }
define void @NRT_decref(ptr %info) alwaysinline { ret void }
"""


class FunctionOptions(NamedTuple):
    """How one function is compiled and linked.

    These are not Numba flags, because Numba compiles a method again for each caller's flags.

    Attributes:
        inlining: Its LLVM attribute, "alwaysinline" or "noinline"; with "", LLVM decides.
        large_model_inlining: The same, in an entry point that reaches a large model.
        is_large_model: Whether it is marked `large_model`.
        is_library_code: If so, it has no closure and no array expression for Numba to rewrite.
    """

    inlining: str = ""
    large_model_inlining: str = ""
    is_large_model: bool = False
    is_library_code: bool = False


class _UnlinkedLibrary(JITCodeLibrary):
    """The LLVM IR of one function, which is neither optimised nor linked with its callees."""

    symbol = ""
    options = FunctionOptions()

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        _set_linkage(module := _link_libraries(self), "linkonce_odr")
        return module

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> _UnlinkedLibrary:
        return self

    def set_env(self, name: str, environment: Environment) -> None:
        """Do nothing: the loader sets the environments of the linked copies."""


@register_pass(mutates_CFG=True, analysis_only=False)
class _ArrayLoweringPass(NativeLowering):
    _name = "regretless_lowering"
    lowering_class = ArrayLower


class LinkOnlyCompiler(Compiler):
    """Compiles a function only to LLVM IR, so that a whole entry point is optimised once.

    By default Numba optimises each function, with all that it calls, and generates machine code.
    A function may have `FunctionOptions` as its attribute `options`.
    """

    def compile_extra(self, function: FunctionType) -> CompileResult:
        library = _UnlinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        library.options = getattr(function, "options", library.options)
        self.state.library = library
        result = super().compile_extra(function)
        library.symbol = result.fndesc.llvm_func_name
        return result

    def define_pipelines(self) -> list[PassManager]:
        (manager,) = super().define_pipelines()
        skipped = _REWRITING_PASSES if self.state.library.options.is_library_code else ()
        manager.passes = [
            (_ArrayLoweringPass if item is NativeLowering else item, description)
            for item, description in manager.passes
            if item not in skipped
        ]
        manager.finalize()
        return [manager]


def create_loop_library(module: ir.Module, symbol: str) -> JITCodeLibrary:
    """Return a library for the vector loop `symbol`, which only large models call out of line."""
    library = _UnlinkedLibrary(cpu_target.target_context.codegen(), symbol)
    library.symbol, library.options = symbol, FunctionOptions("alwaysinline", "noinline")
    module.triple = llvm.get_process_triple()
    library.add_ir_module(module)
    library.finalize()
    return library


def generate_object_code(
    result: CompileResult, is_specialised: bool
) -> tuple[ObjectCode, dict[str, Environment] | None]:
    """Link and optimise an entry point that `LinkOnlyCompiler` compiled.

    Return its object code. If that is valid only in this process, because it refers to Python
    objects or addresses, also return the environments that it needs, by symbol.
    """
    codegen, wrapper_symbol = result.library._codegen, result.fndesc.llvm_cpython_wrapper_name
    module = _link_libraries(result.library)
    if is_specialised:
        module = _allow_table_writes(module)
    allocates = any(function.name.startswith(_ALLOCATORS) for function in module.functions)
    if not allocates:
        # Packed arrays have no reference count, so without allocation there is nothing to count.
        module.link_in(llvm.parse_assembly(_EMPTY_REFERENCE_COUNTING))
    _set_linkage(module, "internal")
    module.get_function(wrapper_symbol).linkage = "external"
    if allocates:
        # Numba's first pass inlines and prunes reference counts, which would prevent vectorisation.
        manager, builder = codegen._module_pass_manager(
            opt=0, loop_vectorize=False, slp_vectorize=False, cost="cheap"
        )
        manager.run(module, builder)
    if is_specialised:
        # The first pass folds the constants, which lets the second keep the arrays in registers.
        manager, builder = codegen._module_pass_manager(loop_vectorize=False)
        manager.run(module, builder)
    if not allocates and _has_large_model(_list_libraries(result.library)):
        _optimise_without_unrolling(module, codegen._tm)
    else:
        manager, builder = codegen._module_pass_manager()
        manager.run(module, builder)
    module.verify()

    variables = [variable.name for variable in module.global_variables]
    environments = {
        name: lookup_environment(name) for name in variables if name.startswith(_ENVIRONMENT_PREFIX)
    }
    code = ObjectCode(
        wrapper_symbol=wrapper_symbol,
        environment_symbols=list(environments),
        external_symbols=[
            symbol.name
            for symbol in (*module.functions, *module.global_variables)
            if symbol.is_declaration and not symbol.name.startswith("llvm.")
        ],
        math_symbols=list(intrinsics.INTR_MATH),
        content=codegen._tm.emit_object(module),
    )
    has_addresses = any(name.startswith("numba.dynamic.globals") for name in variables)
    has_objects = any(environment and environment.consts for environment in environments.values())
    return code, environments if has_addresses or has_objects else None


def register_all_symbols() -> None:
    """Register the external symbols that Numba adds to LLVM when it initialises."""
    cpu_target.target_context.refresh()


def describe_dispatcher(dispatcher: Dispatcher) -> tuple[FunctionType, str]:
    """Return the code of a user's `numba.njit` function, and the options that affect it."""
    signatures = None if dispatcher._can_compile else dispatcher.nopython_signatures
    options = {
        name: sorted(value) if isinstance(value, set) else value
        for name, value in dispatcher.targetoptions.items()
    }
    return dispatcher.py_func, repr((options, dispatcher.locals, signatures))


def emit_python_call(
    context: BaseContext, builder: ir.IRBuilder, address: ir.Value, argument: ir.Value
) -> None:
    """Emit a call of the Python object at `address` with one integer. Exceptions propagate."""
    api = context.get_python_api(builder)
    lock_state = api.gil_ensure()
    boxed_argument = api.long_from_longlong(argument)
    result = api.call_function_objargs(builder.inttoptr(address, api.pyobj), [boxed_argument])
    api.decref(boxed_argument)
    api.decref(result)
    api.gil_release(lock_state)
    with builder.if_then(cgutils.is_null(builder, result), likely=False):
        context.call_conv.return_exc(builder)


def get_struct_value(proxy: cgutils.Structure) -> ir.Value:
    """Return the LLVM value of a struct or array proxy."""
    return proxy._getvalue()


def _allow_table_writes(module: llvm.ModuleRef) -> llvm.ModuleRef:
    """Remove the `invariant.load` metadata, since the entry point writes its local tables."""
    return llvm.parse_assembly(re.sub(r", !invariant\.load !\d+", "", str(module)))


def _optimise_without_unrolling(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Optimise a large model. Unrolling would take a third of the time, and gain no speed."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization, tuning.loop_unrolling = True, False, False
    tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def _has_large_model(libraries: list[_UnlinkedLibrary]) -> bool:
    unlinked = (library for library in libraries if isinstance(library, _UnlinkedLibrary))
    return any(library.options.is_large_model for library in unlinked)


def _list_libraries(root: _UnlinkedLibrary) -> list[_UnlinkedLibrary]:
    """Return `root` and the libraries of all that it calls."""
    libraries = [root]
    for library in libraries:
        if isinstance(library, _UnlinkedLibrary):
            callees = dict.fromkeys(library._linking_libraries)
            libraries += [callee for callee in callees if callee not in libraries]
    return libraries


def _link_libraries(root: _UnlinkedLibrary) -> llvm.ModuleRef:
    """Return one module with `root` and all that it calls."""
    libraries, module = _list_libraries(root), root._final_module.clone()
    # Numba's own libraries come last, since LLVM takes only their referenced functions.
    unlinked = [library for library in libraries[1:] if isinstance(library, _UnlinkedLibrary)]
    for library in unlinked:
        module.link_in(library._final_module, preserve=True)
    is_large = _has_large_model(unlinked)
    for library in unlinked:
        options = library.options
        if attribute := options.large_model_inlining if is_large else options.inlining:
            module.get_function(library.symbol).add_function_attribute(attribute)
    for library in libraries:
        if not isinstance(library, _UnlinkedLibrary):
            module.link_in(library._get_module_for_linking(), preserve=True)
    return module


def _set_linkage(module: llvm.ModuleRef, linkage: str) -> None:
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = linkage
