import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr
from mlarr import np


@pytest.fixture(scope="module")
def lowered():
    return mlarr.jit(lambda a, b: np.tanh(a * b + 1)).lower(np.ones((40, 50)), np.ones(50))


def test_each_stage_is_in_its_own_language(lowered):
    assert "mlarr.tanh" in lowered.text("mlarr")
    assert lowered.text("linalg").count("linalg.generic") == 1
    assert "vector.load" in lowered.text("loops") and "linalg." not in lowered.text("loops")
    assert "define void @mlarr_main" in lowered.text("llvm")
    assert "mulps" in lowered.text("asm")
    assert "mlarr.tanh" in str(lowered.module)


def test_module_is_mlir_with_python_locations(lowered):
    module = lowered.module
    from mlir import ir

    assert isinstance(module, ir.Module)
    assert "test_lower.py" in module.operation.get_asm(enable_debug_info=True)


def test_compiled_function_checks_its_arguments(lowered):
    compiled = lowered.compile()
    assert_allclose(compiled(np.ones((40, 50)), np.zeros(50)), numpy.tanh(1), rtol=1e-6)
    with pytest.raises(ValueError, match=r"float32\[40, 50\].*got.*float32\[4, 50\]"):
        compiled(np.ones((4, 50)), np.ones(50))


def test_target_sets_the_vector_width():
    function = mlarr.jit(lambda x: x * x)
    for target, register in [("x86-64-v2", "xmm"), ("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")]:
        assert register in function.lower(np.ones(1000), target=target).text("asm")


def test_unknown_stage_and_target(lowered):
    with pytest.raises(ValueError, match=r"stage must be one of .* got 'ptx'"):
        lowered.text("ptx")
    with pytest.raises(ValueError, match=r"target must be one of .* got 'z80'"):
        mlarr.jit(abs).lower(np.ones(2), target="z80")
