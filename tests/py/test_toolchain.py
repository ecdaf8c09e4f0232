import ctypes
import shutil
import subprocess
import sys

import pytest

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


@pytest.fixture
def wheel_layout(tmp_path):
    """Runs a program that has toolchain.py in a wheel's layout, with stand-ins for the bindings."""
    private = tmp_path / "mlarr" / "_vendor" / "mlir"
    private.mkdir(parents=True)
    (private / "ir.py").write_text("owner = 'mlarr'")
    (tmp_path / "mlarr" / "_compile").mkdir()
    shutil.copy(toolchain.__file__, tmp_path / "mlarr" / "_compile")

    def run(program, other_files=()):
        for name in other_files:
            (tmp_path / "mlir").mkdir(exist_ok=True)
            (tmp_path / "mlir" / name).write_text("owner = 'other'")
        program = f"from mlarr._compile import toolchain; {program}; print(mlir.ir.owner)"
        command = [sys.executable, "-E", "-S", "-c", program]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return result.stdout + result.stderr

    return run


def test_a_wheel_serves_mlir_if_nothing_else_does(wheel_layout):
    assert wheel_layout("import mlir.ir") == "mlarr\n"


@pytest.mark.parametrize("other", [["ir.py"], ["ir.py", "__init__.py"]])
def test_a_wheel_hides_another_mlir_only_once_it_compiles(wheel_layout, other):
    assert wheel_layout("import mlir.ir", other) == "other\n"
    assert wheel_layout("toolchain._claim_mlir_name(); import mlir.ir", other) == "mlarr\n"


def test_a_wheel_refuses_to_compile_with_another_mlir(wheel_layout):
    output = wheel_layout("import mlir.ir; toolchain.context()", ["ir.py"])
    assert "ImportError: mlarr compiles with its own copy" in output
