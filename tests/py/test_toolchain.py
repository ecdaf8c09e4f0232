import ctypes
import subprocess
import sys

from mlarr._compile import toolchain


def test_context_is_shared_and_knows_the_dialect():
    context = toolchain.context()
    assert context is toolchain.context()
    assert context.is_registered_operation("mlarr.add")


def test_generated_op_classes_build_ir_that_upstream_passes_transform():
    context = toolchain.context()
    from mlir import ir, passmanager
    from mlir.dialects import func

    from mlarr._compile.dialect import mlarr as ops

    with context, ir.Location.unknown():
        module = ir.Module.create()
        vector = ir.RankedTensorType.get([4], ir.F32Type.get())
        with ir.InsertionPoint(module.body):

            @func.FuncOp.from_py_func(vector)
            def twice(x):
                return ops.AddOp(x, x).result, ops.AddOp(x, x).result

        assert str(module).count("mlarr.add") == 2
        passmanager.PassManager.parse("builtin.module(func.func(cse))").run(module.operation)
        assert str(module).count("mlarr.add") == 1


def test_build_id_and_math_library_load_no_mlir():
    program = (
        "import sys; from mlarr._compile import toolchain as t;"
        "print(len(t.build_id()), bool(t.math_library()), 'mlir' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "32 True False\n"


def test_math_library_is_sleef():
    cbrt = ctypes.CDLL(toolchain.math_library()).Sleef_cbrt_u10
    cbrt.restype = ctypes.c_double
    assert cbrt(ctypes.c_double(27)) == 3
