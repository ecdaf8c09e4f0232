"""Runs the compiler's pipelines on a graph. Importing this module loads MLIR."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._compile import toolchain
from mlarr._compile.cache import Split
from mlarr._compile.targets import is_gpu
from mlarr._graph.graph import Graph

if TYPE_CHECKING:
    from mlir import ir

_context = toolchain.context()
# These need the `mlir` package that the toolchain has just chosen.
_ir = importlib.import_module("mlir.ir")
_passmanager = importlib.import_module("mlir.passmanager")
_native = importlib.import_module("mlarr._compiler")
_emit = importlib.import_module("mlarr._compile.emit")

# These stages leave dense ops and loops, and are skipped if there is nothing else.
_SPARSE_PIPELINES = {
    "storage": "mlarr-storage-pipeline",
    "sparse": "mlarr-sparse-pipeline",
    "sparsified": "mlarr-sparsify-pipeline",
}
# The pipeline that leads to each stage, in order.
PIPELINES = {
    **_SPARSE_PIPELINES,
    "primitives": "mlarr-graph-pipeline",
    "linalg": "mlarr-linalg-pipeline",
    "loops": "mlarr-loops-pipeline{{target={target}}}",
    "llvm": "mlarr-llvm-pipeline{{target={target}}}",
}
# A GPU's sparse kernels are launches from the start, so nothing is left to sparsify.
_GPU_PIPELINES = {
    "sparse": "mlarr-gpu-sparse-pipeline{{target={target}}}",
    "sparsified": "mlarr-choose-gpu{{target={target}}}",
    "linalg": "mlarr-gpu-linalg-pipeline{{target={target}}}",
    "loops": "mlarr-gpu-loops-pipeline{{target={target}}}",
    "llvm": "mlarr-gpu-llvm-pipeline{{target={target}}}",
}
_MARKING_PIPELINE = "mlarr-llvm-pipeline{{target={target} mark-steps=true}}"

# One context serves all threads. A fork waits, so the child never finds it half changed.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@contextlib.contextmanager
def compiler() -> Iterator[None]:
    """Enter the MLIR context, which no other thread uses meanwhile."""
    with _lock, _context:
        yield


def pipelines_for(target: str) -> dict[str, str]:
    """The text of the pipeline that leads to each stage, in order."""
    pipelines = PIPELINES | _GPU_PIPELINES if is_gpu(target) else PIPELINES
    return {stage: text.format(target=target) for stage, text in pipelines.items()}


def build_module(graph: Graph, split: Split | None = None) -> ir.Module:
    with compiler():
        module = _emit.emit_module(graph, split)
        module.operation.verify()
        return module


def copy_module(module: ir.Module) -> ir.Module:
    with compiler():
        return _ir.Module.parse(module.operation.get_asm(enable_debug_info=True))


def compile_graph(graph: Graph, target: str, split: Split | None, marks_steps: bool) -> bytes:
    return compile_module(lambda: build_module(graph, split), target, marks_steps=marks_steps)


def compile_module(
    make_module: Callable[[], ir.Module],
    target: str,
    done: str | None = None,
    marks_steps: bool = False,
) -> bytes:
    """`make_module` is called again if a failure needs a reproducer.

    `done` is the stage that the module has already reached.
    """
    libdevice = _libdevice_for(target)
    with compiler(), _reporting(make_module, target):
        module = make_module()
        if done != "llvm":
            _lower(module, "loops", target, done)
            if not is_gpu(target):
                _native.drop_precompiled(module, target)
            if marks_steps:
                _pass_manager(_MARKING_PIPELINE.format(target=target)).run(module.operation)
            else:
                _lower(module, "llvm", target, "loops")
        code = _native.emit_shared_object(module, target, toolchain.math_library(), libdevice)
    _runtime.count_compile()
    return code


def parse_module(text: str) -> ir.Module:
    with compiler():
        try:
            return _ir.Module.parse(text)
        except _ir.MLIRError as cause:
            raise error.ValueError(f"this compiler cannot read the IR: {cause}") from None


def hoist_constants(graph: Graph, count: int, target: str) -> tuple[str, str, list[int]]:
    """Part a graph whose last `count` inputs are constants, as `mlarr-hoist-constants` does.

    Returns `@prepare` and `@main` as text at the stage "primitives", and the positions of the
    weights that `@main` takes.
    """

    def marked() -> ir.Module:
        module = build_module(graph)
        variable, constant = map(_ir.Attribute.parse, ("{}", "{mlarr.constant}"))
        marks = [variable] * (len(graph.inputs) - count) + [constant] * count
        module.body.operations[0].attributes["arg_attrs"] = _ir.ArrayAttr.get(marks)
        return module

    with compiler(), _reporting(marked, target):
        module = marked()
        _pass_manager("mlarr-fold-scales").run(module.operation)
        _lower(module, "primitives", target)
        _pass_manager("mlarr-hoist-constants,mlarr-simplify-ops").run(module.operation)
        symbols = _ir.SymbolTable(module.operation)
        prepare = symbols["prepare"].operation.get_asm(use_local_scope=True)
        # SymbolTable.erase would leave the bindings a dangling pointer.
        symbols["prepare"].operation.erase()
        attributes = symbols["main"].attributes
        marks = map(_ir.DictAttr, attributes["arg_attrs"] if "arg_attrs" in attributes else ())  # noqa: SIM401
        weights = [mark["mlarr.weight"].value for mark in marks if "mlarr.weight" in mark]
        return prepare, module.operation.get_asm(), weights


def stage_text(
    make_module: Callable[[], ir.Module], stage: str, target: str, done: str | None = None
) -> str:
    """The module after `stage`. "llvm" and "asm" are LLVM's own text."""
    if stage not in ("llvm", "asm"):
        with compiler(), _reporting(make_module, target):
            return str(_lower(make_module(), stage, target))
    libdevice = _libdevice_for(target)
    with compiler(), _reporting(make_module, target):
        module = _lower(make_module(), "llvm", target, done)
        return _native.emit_text(module, target, stage, libdevice)


def _libdevice_for(target: str) -> str:
    path = toolchain.libdevice() if is_gpu(target) else ""
    if path is None:
        raise error.MXNetError(
            f"compiling for {target} needs NVIDIA's libdevice: pip install 'mlarr[cuda]'"
        )
    return path


def _lower(module: ir.Module, last_stage: str, target: str, done: str | None = None) -> ir.Module:
    first = [None, *PIPELINES].index(done)
    is_dense = done is None and not _native.uses_storage(module)
    for stage, pipeline in [*pipelines_for(target).items()][first:]:
        if not (is_dense and stage in _SPARSE_PIPELINES):
            _pass_manager(pipeline).run(module.operation)
        if stage == last_stage:
            break
    return module


@functools.cache
def _pass_manager(pipeline: str) -> Any:
    manager = _passmanager.PassManager.parse(f"builtin.module({pipeline})")
    manager.enable_verifier(os.environ.get("MLARR_VERIFY") == "1")
    return manager


@contextlib.contextmanager
def _reporting(make_module: Callable[[], ir.Module], target: str) -> Iterator[None]:
    try:
        yield
    except (_ir.MLIRError, RuntimeError) as cause:
        messages = [each.message for each in getattr(cause, "error_diagnostics", ())]
        for message in messages:
            if "has no derivative" in message:
                raise error.NotImplementedError(message) from None
        advice = _write_reproducer(make_module, target)
        raise error.InternalError(f"the compiler failed: {cause}\n{advice}") from None


def _write_reproducer(make_module: Callable[[], ir.Module], target: str) -> str:
    pipelines = ",".join(pipelines_for(target).values())
    try:
        text = make_module().operation.get_asm(enable_debug_info=True)
        with tempfile.NamedTemporaryFile(
            "w", prefix="mlarr-", suffix=".mlir", delete=False
        ) as file:
            file.write(text)
    except (OSError, _ir.MLIRError) as cause:
        return f"No reproducer could be written: {cause}"
    return f"Reproduce it with: mlarr-opt --pass-pipeline='builtin.module({pipelines})' {file.name}"
