"""From the LLVM dialect to the bytes of a shared object."""

import ctypes
import os
import re
import subprocess
import sys

import pytest

import mlarr
from mlarr import np
from mlarr._compile import toolchain

TARGET = "x86-64-v2"


def kernel_calling(symbol):
    return f"""
        llvm.func @{symbol}(f64) -> f64
        llvm.func @mlarr_f(%x: f64) -> f64 {{
          %y = llvm.call @{symbol}(%x) : (f64) -> f64
          llvm.return %y : f64
        }}"""


def kernel_with_table(size):
    return f"""
        llvm.mlir.global constant @mlarr_table(dense<7> : tensor<{size}xi8>)
            : !llvm.array<{size} x i8>"""


def parse(text):
    context = toolchain.context()
    from mlir import ir

    return ir.Module.parse(text, context)


def compiler():
    toolchain.context()
    from mlarr import _compiler

    return _compiler


def link(text, target=TARGET):
    return compiler().emit_shared_object(parse(text), target, toolchain.math_library())


def load(code, folder):
    path = folder / "kernel.so"
    path.write_bytes(code)
    ctypes.CDLL(toolchain.math_library())
    return ctypes.CDLL(str(path))


@pytest.mark.parametrize(
    ("symbol", "library"), [("Sleef_cbrt_u10", b"libsleef.so.3"), ("cbrt", b"libm.so.6")]
)
def test_a_kernel_needs_only_the_library_that_it_calls(symbol, library, tmp_path):
    code = link(kernel_calling(symbol))
    needed = [name for name in (b"libsleef.so.3", b"libm.so.6", b"libc.so.6") if name in code]
    assert needed == [library]
    function = load(code, tmp_path).mlarr_f
    function.restype = ctypes.c_double
    assert function(ctypes.c_double(8)) == 2


@pytest.mark.parametrize("symbol", ["Sleef_missing", "__truncsfbf2"])
def test_an_unknown_symbol_is_an_error_that_leaves_the_linker_usable(symbol):
    before = link(kernel_calling("cbrt"))
    with pytest.raises(RuntimeError, match=f"undefined symbol: {symbol}"):
        link(kernel_calling(symbol))
    assert link(kernel_calling("cbrt")) == before


def kernel_with_routines(names):
    """Declares the routines, so it links only if the compiler brings them along."""
    declarations = "".join(f"llvm.func @{name}()\n" for name in names)
    calls = "".join(f"llvm.call @{name}() : () -> ()\n" for name in names)
    return f"{declarations} llvm.func @mlarr_f() {{ {calls} llvm.return }}"


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_routine_of_a_product_is_precompiled(dtype, target):
    def products(a, b, long):
        return a @ a, a @ a.T, a.T @ a, a.T @ b.T, a[:1] @ a, a[:1] @ a.T, long @ long.T

    operands = [np.ones(shape, dtype) for shape in [(40, 40), (40, 40), (4, 9000)]]
    text = mlarr.jit(products).lower(*operands, target=target).text("loops")
    names = re.findall(r"func.func private @(mlarr\.gemm\.[\w.]+)\(.*\{$", text, re.MULTILINE)
    assert len(names) >= 11
    code = link(kernel_with_routines(names), target)
    assert b"mlarr.gemm" not in code and b".so" not in code
    one = link(kernel_with_routines([name for name in names if "sum_slices" in name]), target)
    assert len(one) < len(code) / 3


def test_a_library_that_is_missing_is_an_error():
    module = parse(kernel_calling("Sleef_cbrt_u10"))
    with pytest.raises(RuntimeError, match="cannot open /nowhere/libsleef"):
        compiler().emit_shared_object(module, TARGET, "/nowhere/libsleef.so.3")


def test_large_constants_survive_linking(tmp_path):
    size = 3 << 20
    table = (ctypes.c_char * size).in_dll(
        load(link(kernel_with_table(size)), tmp_path), "mlarr_table"
    )
    assert table.raw == b"\7" * size


def test_linking_closes_its_descriptors():
    link(kernel_calling("cbrt"))
    before = os.listdir("/proc/self/fd")
    link(kernel_calling("cbrt"))
    with pytest.raises(RuntimeError):
        link(kernel_calling("missing"))
    assert os.listdir("/proc/self/fd") == before


def test_a_forked_child_with_nowhere_to_write_links_the_same_bytes():
    script = f"""
import os, runpy, sys
tests = runpy.run_path({__file__!r})
text = tests["kernel_calling"]("Sleef_cbrt_u10")
tests["link"](text)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
sys.stdout.buffer.write(tests["link"](text))
"""
    child = subprocess.run(
        [sys.executable, "-c", script],
        cwd="/proc",
        env={**os.environ, "TMPDIR": "/proc"},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert child.stdout == link(kernel_calling("Sleef_cbrt_u10"))


def test_text_is_for_the_target():
    module = parse("""
        llvm.func @mlarr_f(%p: !llvm.ptr) {
          %x = llvm.load %p : !llvm.ptr -> vector<16xf32>
          %square = llvm.fmul %x, %x : vector<16xf32>
          %y = llvm.fadd %square, %x : vector<16xf32>
          llvm.store %y, %p : vector<16xf32>, !llvm.ptr
          llvm.return
        }""")
    assert "fmul <16 x float>" in compiler().emit_text(module, TARGET, "llvm")
    for target, register in [("x86-64-v2", "%xmm"), ("x86-64-v3", "%ymm"), ("x86-64-v4", "%zmm")]:
        text = compiler().emit_text(module, target, "asm")
        assert register in text
        assert "fmadd" not in text


def test_bad_requests_are_errors():
    module = parse(kernel_calling("cbrt"))
    with pytest.raises(RuntimeError, match="unknown target 'z80'"):
        compiler().emit_text(module, "z80", "asm")
    with pytest.raises(RuntimeError, match="got 'hex'"):
        compiler().emit_text(module, TARGET, "hex")
    with pytest.raises(RuntimeError, match=r"cannot translate.*func\.func"):
        link("func.func @f() { return }")
