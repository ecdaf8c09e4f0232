"""The C library and its CMake package, here and on emulated CPUs."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy
import pytest
from artifact_helpers import FIXTURES
from export_helpers import BATCH, sample, weight
from numpy.testing import assert_allclose

import mlarr_runtime
from devtool.cross import RUNTIME_FOLDER, CrossTools
from devtool.support import ROOT
from devtool.toolchain import Toolchain
from mlarr import aot, np, npx

PACKAGE = Path(mlarr_runtime.__file__).parent
# One worker builds the programs and the artifact that these tests share.
pytestmark = pytest.mark.xdist_group("shipping")


@pytest.fixture(scope="module")
def tools():
    if not CrossTools().is_installed() or not (RUNTIME_FOLDER / "libmlarr_runtime.so").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `tools/dev cross`")
    return CrossTools().bin


@pytest.fixture(scope="module")
def build_filter(tmp_path_factory):
    @functools.cache
    def build(compiler="gcc", package=PACKAGE):
        program = tmp_path_factory.mktemp("filter") / "filter"
        linking = [f"-L{package}", f"-Wl,-rpath,{package}", "-lmlarr_runtime", "-o", program]
        command = [compiler, f"-I{package}/include", FIXTURES / "filter.c", *linking]
        subprocess.run(command, check=True)
        return program

    return build


def run_filter(command, inputs):
    """The bytes of the outputs, the target, and the requests for memory in each call."""
    done = subprocess.run(command, input=b"".join(map(bytes, inputs)), capture_output=True)
    assert done.returncode == 0, done.stderr
    target, *counts = done.stderr.decode().splitlines()[-1].split()
    return done.stdout, target, [*map(int, counts)]


def many_ops(images, halves, numbers):
    """Products, threads, SLEEF, narrow floats, integers, loops, random numbers and int8."""
    x = npx.convolution(images, weight(32, 3, 3, 3) - 1, kernel=(3, 3), num_filter=32)
    x = npx.pooling(npx.relu(x), kernel=(2, 2), stride=(2, 2))
    x = npx.convolution(x, (weight(32, 32, 3, 3) - 1) / 9, kernel=(3, 3), num_filter=32)
    x = npx.layer_norm(x.reshape(64, -1), weight(169), weight(169))
    scores = npx.softmax(x @ (weight(169, 37) - 1) / 9)
    wide = scores.astype("float64")
    levels = (images * 250 - 200).astype("int16").astype("float32")
    filters = ((weight(21, 3, 3, 3) - 1) * 250).astype("int8").astype("float32")
    return (
        scores,
        np.sin(scores * 9) + np.power(scores, 0.3) + np.log(scores) + np.fmod(scores, 0.01),
        (np.tan(wide) + np.arctan2(wide, 2) + npx.gammaln(wide) + np.exp(wide)).astype("float32"),
        (halves * halves + halves.astype(ml_dtypes.bfloat16).astype("float16")).astype("float32"),
        (np.sort(numbers * numbers // 7 % 1000) + numbers.argmax()).astype("float32"),
        npx.foreach(lambda row, total: ([], np.tanh(total + row)), scores, scores[0])[1],
        np.random.normal(size=19),
        npx.convolution(levels, filters, pad=(1, 1)),
    )


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    """An artifact for every target, its inputs, and its outputs on this machine."""
    path = tmp_path_factory.mktemp("portable") / "model.mlarr"
    inputs = [sample(2, 3, 32, 32), sample(21).astype("float16"), numpy.arange(-9, 40) * 10**7]
    targets = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"]
    aot.export(many_ops, inputs, path, targets=targets)
    model = mlarr_runtime.load(path)
    model.seed(0)
    return path, inputs, numpy.concatenate([each.ravel() for each in model(*inputs)])


@pytest.mark.parametrize(
    "cpu, target",
    [("Nehalem", "x86-64-v2"), ("SandyBridge", "x86-64-v2"), ("Haswell", "x86-64-v3")],
)
def test_an_old_cpu_gets_code_that_it_can_run(tools, build_filter, portable, cpu, target):
    path, inputs, expected = portable
    command = [tools / "qemu-x86_64", "-cpu", cpu, build_filter(), path]
    outputs, chosen, _ = run_filter(command, inputs)
    assert chosen == target
    assert_allclose(numpy.frombuffer(outputs, "float32"), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "cpu, message",
    [
        ("Nehalem", "it has code for x86-64-v3, but this CPU runs at most x86-64-v2"),
        ("core2duo", "needs an x86-64-v2 CPU"),
    ],
)
def test_a_cpu_that_no_code_fits_gets_an_error(tools, build_filter, path, cpu, message):
    aot.export(np.exp, [np.ones(9)], path, targets="x86-64-v3")
    command = [tools / "qemu-x86_64", "-cpu", cpu, build_filter(), path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr


def test_arm(tools, build_filter, portable):
    path, inputs, expected = portable
    program = build_filter(tools / "gcc", RUNTIME_FOLDER)
    command = [tools / "qemu-aarch64", "-cpu", "cortex-a53", program]
    outputs, target, _ = run_filter([*command, path], inputs)
    assert target == "aarch64"
    assert_allclose(numpy.frombuffer(outputs, "float32"), expected, rtol=1e-4, atol=1e-5)


def test_only_the_first_calls_take_memory_from_the_system(build_filter, portable):
    path, inputs, _ = portable
    # The second call replaces state that the first has allocated, and so needs its twin.
    first, _, *later = run_filter([build_filter(), path], inputs)[2]
    assert first > 0 and not any(later)


def test_temporaries_of_many_sizes_share_their_memory(build_filter, path):
    def shrinking(x):
        for _ in range(8):
            x = np.cumsum(x[: x.shape[0] * 5 // 6], axis=0)
        return x.sum()

    x = numpy.zeros((3000, 1000), "float32")
    aot.export(shrinking, [x], path, targets="cpu")
    script = """if True:
        import resource, sys, numpy, mlarr_runtime
        model, x = mlarr_runtime.load(sys.argv[1]), numpy.ones((3000, 1000), "float32")
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        before = resident()
        model(x)
        print(resident() - before)
    """
    growth = int(subprocess.check_output([sys.executable, "-c", script, path]))
    assert x.nbytes / 2 < growth < 2.5 * x.nbytes
    assert not any(run_filter([build_filter(), path], [x])[2][1:])


def test_the_library_is_small_and_needs_no_compiler():
    libraries = [PACKAGE / "libmlarr_runtime.so", PACKAGE / "libsleef.so.3"]
    assert sum(library.stat().st_size for library in libraries) < 4_000_000
    needed = re.findall(
        r"(\S+)\.so\S* =>", subprocess.check_output(["ldd", libraries[0]], text=True)
    )
    system = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}
    assert set(needed) - system == {"libsleef"}


def test_the_c_example_builds_through_the_cmake_package(tmp_path, path):
    programs = Toolchain().bin
    settings = {
        "mlarr_DIR": mlarr_runtime.cmake_dir(),
        "CMAKE_MAKE_PROGRAM": programs / "ninja",
        "CMAKE_C_FLAGS": "-std=c99 -Wall -Wextra -Werror -pedantic",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    configure = ["-GNinja", "-S", ROOT / "examples" / "c", "-B", tmp_path, *options]
    for arguments in (configure, ["--build", tmp_path]):
        subprocess.run([programs / "cmake", *arguments], check=True)

    aot.export(lambda x: x.sum(axis=2), [np.ones((1, 3, 2))], path, BATCH, "x86-64-v2")
    command = [tmp_path / "classify", path]
    output = subprocess.check_output(command, input="1 2 0 0 1 1\n0 0 1 0 2.5 2", text=True)
    assert output.splitlines() == [
        "running the code for x86-64-v2",
        "class 0, score 3",
        "class 2, score 4.5",
    ]
