"""Compiles one op of the dialect for a chosen target, with chosen static and dynamic sizes."""

import tempfile
from pathlib import Path

import mlarr_runtime
from mlarr._compile import toolchain
from mlarr.aot._format import CompiledEntry, TensorSpec, write_artifact

ELEMENTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}

_CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
_FLAG_OF_TARGET = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
RUNNABLE_TARGETS = [target for target, flag in _FLAG_OF_TARGET.items() if flag in _CPU_FLAGS]


def tensor_type(dtype, shape):
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{ELEMENTS[dtype]}>"


def link(body, inputs, output, target):
    """`body` computes %y from %x0, %x1, ... The types are pairs of dtype and shape."""
    context = toolchain.context()
    from mlir import ir, passmanager

    from mlarr import _compiler

    arguments = ", ".join(f"%x{i}: {tensor_type(*spec)}" for i, spec in enumerate(inputs))
    result = tensor_type(*output)
    text = f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"
    module = ir.Module.parse(text, context)
    option = f"{{target={target}}}"
    stages = f"mlarr-linalg-pipeline,mlarr-loops-pipeline{option},mlarr-llvm-pipeline{option}"
    passmanager.PassManager.parse(f"builtin.module({stages})", context).run(module.operation)
    return _compiler.emit_shared_object(module, target, toolchain.math_library())


def load(body, inputs, output, target):
    """A function of NumPy arrays."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "op.mlarr")
        entry = CompiledEntry(
            "main",
            inputs=[TensorSpec(f"x{i}", *spec) for i, spec in enumerate(inputs)],
            outputs=[TensorSpec("y", *output)],
            weights=[],
            code={target: link(body, inputs, output, target)},
        )
        write_artifact(path, [entry])
        return mlarr_runtime.load(path)


def op_text(name, inputs, output, attributes="", operands=None, result="%y"):
    operands = operands or [f"%x{i}" for i in range(len(inputs))]
    types = ", ".join(tensor_type(*spec) for spec in inputs)
    signature = f"({types}) -> {tensor_type(*output)}"
    return f"{result} = mlarr.{name} {', '.join(operands)} {{{attributes}}} : {signature}\n"
