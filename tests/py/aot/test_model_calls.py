import os
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from artifact_helpers import affine_inputs, check_affine, load_kernel, refused, stored, write_affine

import mlarr_runtime
from mlarr.aot._format import TensorSpec
from mlarr_runtime import _arrays, _dlpack, load

# In the order of their numbers.
DTYPES = [
    np.dtype(dtype)
    for dtype in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", ml_dtypes.bfloat16]
] + [np.dtype("f4"), np.dtype("f8")]
X, SHIFT = affine_inputs()


class Foreign:
    """An array of another library, which speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class ForeignBFloat16:
    def __init__(self, array):
        self.bits = array.view("u2")
        self.__dlpack_device__ = self.bits.__dlpack_device__

    def __dlpack__(self, **options):
        capsule = self.bits.__dlpack__()
        _dlpack.tensor_in(capsule).code = 4  # kDLBfloat
        return capsule


def load_copy(path, dtype):
    layout = np.array([DTYPES.index(dtype), dtype.itemsize], "i8")
    spec = TensorSpec("values", dtype.name, ("n",))
    weights = [stored(layout)]
    return load_kernel(path, "copy", [spec], [spec], weights)


def load_address(path, inputs=(), weights=()):
    return load_kernel(path, "address", inputs, [TensorSpec("address", "int64", ())], weights)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.fixture
def model(artifact):
    return load(artifact)


def test_describes_itself(model):
    assert model.inputs[0] == ("x", "float32", ("batch", 3), "default")
    assert (model.entries, model.state) == (("main",), ())
    assert (model.outputs[1].name, model.outputs[1].shape) == ("rows", ())
    assert "main(x: float32[batch, 3], shift: float32[batch]) -> (y: " in repr(model)


@pytest.mark.parametrize("batch", [0, 1, 17, 10_000])
def test_one_binary_serves_all_sizes(model, batch):
    check_affine(model, *affine_inputs(batch))


def test_inputs_by_name(model):
    check_affine(lambda x, shift: model(shift=shift, x=x), X, SHIFT)
    check_affine(lambda x, shift: model(x, shift=shift), X, SHIFT)


def test_names_stay_text(tmp_path):
    inputs = [TensorSpec("self", "float32", ('"é\\', 3)), TensorSpec("%s {}", "float32", (None,))]
    model = load(write_affine(tmp_path / "a", inputs=inputs))
    assert model.inputs[0].shape == ('"é\\', 3)
    check_affine(lambda x, shift: model(**{"self": x, "%s {}": shift}), X, SHIFT)
    with refused(ValueError, re.escape("'%s {}' must have shape (?,), got (4, 3)")):
        model(X, X)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        misaligned,
        Foreign,
        pytest.param(lambda a: Foreign(np.repeat(a, 2, axis=-1)[..., ::2]), id="strided-foreign"),
        pytest.param(lambda a: a[::-1].copy()[::-1], id="reversed"),
        pytest.param(lambda a: a.astype(">f4"), id="byte-swapped"),
        pytest.param(lambda a: np.broadcast_to(a, a.shape), id="read-only"),
    ],
)
def test_any_layout_works(model, convert):
    check_affine(lambda x, shift: model(convert(x), convert(shift)), X, SHIFT)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_passes_through(tmp_path, dtype):
    values = np.arange(10).astype(dtype)[::2]
    result = load_copy(tmp_path / "a", dtype)(values)
    assert result.dtype == dtype and result.tobytes() == values.tobytes()


def test_bfloat16_through_dlpack(tmp_path):
    values = np.array([1.5, -3], ml_dtypes.bfloat16)
    assert load_copy(tmp_path / "a", values.dtype)(ForeignBFloat16(values)).tolist() == [1.5, -3]


def test_bfloat16_names_the_missing_package(tmp_path, monkeypatch):
    model = load_copy(tmp_path / "a", np.dtype(ml_dtypes.bfloat16))
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    _arrays.numpy_dtype.cache_clear()
    with refused(TypeError, "install ml_dtypes"):
        model(np.zeros(2, "u2"))


def test_dense_inputs_and_weights_are_not_copied(tmp_path):
    spec = TensorSpec("x", "float32", X.shape)
    model = load_address(tmp_path / "a", inputs=[spec])
    for value in X, Foreign(X), np.broadcast_to(X, X.shape):
        assert model(value) == X.ctypes.data

    model = load_address(tmp_path / "mapped", weights=[stored(X)])
    with open("/proc/self/maps") as maps:
        (line,) = (line for line in maps if str(tmp_path / "mapped") in line)
    start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
    assert start <= model() < end and model() % 64 == 0


def test_outputs_own_their_memory(artifact):
    model = load(artifact)
    row = model(X, SHIFT)[0][1]
    assert row.flags.writeable
    # Dropped outputs go back to the pool, which has only two blocks of this size in use.
    addresses = {model(X * 0, SHIFT)[0].ctypes.data for _ in range(20)}
    assert len(addresses) <= 2
    del model
    mlarr_runtime.release_cached_memory()
    assert row.tolist() == [16, 22, 30]


@pytest.mark.parametrize(
    ("positional", "named", "builtin", "message"),
    [
        ((X,), {}, TypeError, "expected the inputs ['x', 'shift'], but input 'shift' is missing"),
        ((X, SHIFT, X), {}, TypeError, "got 3 positional inputs"),
        ((X, SHIFT), {"x": X}, TypeError, "got input 'x' twice"),
        ((X,), {"bias": SHIFT}, TypeError, "unknown input 'bias'"),
        ((X.astype("f8"), SHIFT), {}, TypeError, "main: input 'x' must be float32, got float64"),
        ((X.astype(object), SHIFT), {}, TypeError, "must be float32, got object"),
        ((X, None), {}, TypeError, "'shift' must be a NumPy or DLPack array of float32, got None"),
        ((Foreign(X.astype(">f4")), SHIFT), {}, TypeError, "'x' cannot be read through DLPack"),
        ((X[0], SHIFT), {}, ValueError, "main: input 'x' must have shape (batch, 3), got (3,)"),
        ((X[:, :2], SHIFT), {}, ValueError, "must have shape (batch, 3), got (4, 2)"),
        ((X, SHIFT[:3]), {}, ValueError, "got (3,), but batch is 4 in input 'x'"),
        ((np.broadcast_to(X[0], (2**50, 3)), SHIFT), {}, ValueError, "but batch is 1125899"),
        (
            (np.broadcast_to(X[0], (2**50, 3)), np.broadcast_to(SHIFT[0], 2**50)),
            {},
            MemoryError,
            "'x' needs a contiguous copy",
        ),
    ],
)
def test_bad_arguments(model, positional, named, builtin, message):
    with refused(builtin, re.escape(message)):
        model(*positional, **named)
    check_affine(model, X, SHIFT)


def test_errors_in_compiled_code(tmp_path):
    inputs, outputs = [TensorSpec("count", "int64", ())], [TensorSpec("row", "int64", (None,))]
    arange = load_kernel(tmp_path / "a", "arange", inputs, outputs)
    for count, builtin, message in [
        (101, IndexError, "arange: 101 is past the end"),
        (-1, ValueError, "negative"),
        (2**50, MemoryError, f"cannot allocate {2**53} bytes"),
    ]:
        with refused(builtin, message):
            arange(np.int64(count))
    assert arange(np.array(2)).tolist() == [0, 1]


@pytest.mark.parametrize(
    "first", [[], [TensorSpec("y", "float64", (4, 3))], [TensorSpec("y", "float32", (4, "batch"))]]
)
def test_code_that_contradicts_its_manifest(tmp_path, first):
    path = write_affine(tmp_path / "a", outputs=[*first, TensorSpec("rows", "int64", ())])
    with refused(RuntimeError, "contradicts its manifest"):
        load(path)(X, SHIFT)


def test_many_threads_call_one_model(model):
    def call(batch):
        check_affine(model, *affine_inputs(batch))
        with refused(ValueError, f"batch is {batch} in"):
            model(affine_inputs(batch)[0], SHIFT)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(5, 20_000, 100)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_fork_after_threads(model):
    mlarr_runtime.set_num_threads(2)
    inputs = affine_inputs(10_000)
    expected = model(*inputs)[0]
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int((model(*inputs)[0] != expected).any())
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_pickling_loads_the_file_again(model):
    check_affine(pickle.loads(pickle.dumps(model)), X, SHIFT)


def test_bad_thread_counts():
    for count, builtin in [(0, ValueError), (2**32 + 1, ValueError), (1.5, TypeError)]:
        with refused(builtin, f"number of threads .* got {count}"):
            mlarr_runtime.set_num_threads(count)
