"""Calls from one kernel to another.

numba optimises a function and makes its machine code, then does both again inside every caller,
so deep code compiles many times over. Here a callee stays as plain LLVM IR, and only a kernel
that Python calls is optimised, once, with everything beneath it.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import compiler, types, utils
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.types.misc import VarArg, unliteral
from numba.core.typing import templates
from numba.extending import lower_builtin

OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeProgram(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Once LLVM knows every caller of a callee, it inlines it or passes on their constants.
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = binding.Linkage.internal
        self._run_passes(speed_level=2, vectorise=False)  # so that reference counts are pruned first
        self._run_passes(speed_level=3, vectorise=True)

    def _run_passes(self, speed_level: int, vectorise: bool) -> None:
        """Most loops are over a few features, too short to gain from being unrolled or interleaved."""
        options = binding.create_pipeline_tuning_options(speed_level)
        options.loop_vectorization = options.slp_vectorization = vectorise
        options.loop_unrolling = options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class WholeProgramCompiler(compiler.Compiler):
    """For a kernel that Python calls."""

    def __init__(self, typing_context: Any, target: Any, _library: Any, *others: Any) -> None:
        library = _WholeProgram(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target, library, *others)


@functools.cache
def _lowered(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    cpu_target.options.parse_as_flags(flags, OPTIONS)
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _Unoptimised(target.codegen(), function.__qualname__)
    return compiler.compile_extra(
        cpu_target.typing_context, target, function, arguments, None, flags, {}, library
    )


@functools.cache
def callee_type(function: Callable[..., Any], owner: Any = None) -> Any:
    """The numba type of a kernel, or of a kernel bound to a state of type `owner`."""
    _register(function)
    bound = () if owner is None else (owner,)
    parameters = utils.pysignature(function)

    class Call(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, kwargs: Any) -> Any:
            given = parameters.bind(*bound, *args, **kwargs).args
            signature = _lowered(function, tuple(map(unliteral, given))).signature.replace(pysig=parameters)
            return signature.as_method() if bound else signature

        def get_impl_key(self, _signature: Any) -> Any:
            return function

    return types.BoundFunction(Call, owner) if bound else types.Function(Call)


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    @lower_builtin(function, VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = _lowered(function, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, args)

    cpu_target.target_context.refresh()
