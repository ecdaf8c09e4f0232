"""The array's methods, printing, copies, dtypes and modes."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr
from mlarr import autograd, error, gluon, nd, np, npx, util

HOST = numpy.array([[1.5, -2.25, 0], [4, 0.75, 6]], "float32")

METHOD_CALLS = {
    **dict.fromkeys(["all", "any", "argmax", "argmin", "argsort", "cumprod", "cumsum"], (1,)),
    **dict.fromkeys(["max", "mean", "min", "prod", "std", "sum", "var", "diagonal", "trace"], (1,)),
    **dict.fromkeys(["copy", "flatten", "nonzero", "ravel", "round", "squeeze", "transpose"], ()),
    "clip": (0, 2),
    "dot": (HOST.T,),
    "item": (4,),
    "repeat": (2, 0),
    "reshape": (3, -1),
    "swapaxes": (0, 1),
    "take": ([-1, 0], 1),
    "tolist": (),
}


@pytest.mark.parametrize("name", METHOD_CALLS)
def test_method_agrees_with_numpys(name):
    actual, expected = (getattr(x, name)(*METHOD_CALLS[name]) for x in (np.array(HOST), HOST))
    assert numpy.shape(actual) == numpy.shape(expected)
    assert_allclose(numpy.asarray(actual), expected, rtol=1e-6)


def test_methods_that_differ_from_numpys():
    x = np.array(HOST)
    assert x.sort().tolist() == numpy.sort(HOST).tolist()
    assert x.tile(2).tolist() == numpy.tile(HOST, 2).tolist()
    assert x.broadcast_to((2, 2, 3)).mT.tolist() == [HOST.T.tolist()] * 2
    assert x.clip(max=1).tolist() == HOST.clip(max=1).tolist()
    assert x.tobytes() == HOST.tobytes()
    rounded = [f(np.array(-2.75)).item() for f in (round, math.floor, math.ceil, math.trunc)]
    assert rounded == [-3, -3, -2, -2]


def test_methods_that_write():
    x = np.zeros((2, 4))
    x.fill(1)
    x.reshape_view(0, 2, -1)[1, 1] = 2
    x.slice_assign_scalar(3, (0, 0), (1, None), (None, 2))
    x.slice_assign(np.array([[4]]), (1, 0), (2, 1), ())
    assert x.tolist() == [[3, 1, 3, 1], [4, 1, 2, 2]]
    assert x.copyto(np.zeros((2, 4), "int8")).tolist() == x.tolist()


def test_device_scope():
    with npx.cpu(1):
        assert npx.current_device() == npx.current_context() == mlarr.Device("cpu", 1)
    assert npx.current_device() == npx.cpu()


def test_only_another_device_copies():
    x = np.ones(2)
    assert x.to_device(npx.cpu()) is x
    assert not np.shares_memory(x.to_device(npx.cpu_pinned()), x)
    with pytest.raises(mlarr.MXNetError, match="to_device: gpu"):
        x.to_device(npx.gpu(npx.num_gpus()))


@pytest.mark.parametrize(
    ("data", "dtype", "text"),
    [
        ([[1, 2], [3, 4.5]], None, "array([[1. , 2. ],\n       [3. , 4.5]])"),
        (3, "int64", "array(3, dtype=int64)"),
        ([True], "bool", "array([ True])"),
        ([], None, "array([])"),
        ([], "bool", "array([], dtype=bool)"),
        ([[]], "float64", "array([], shape=(1, 0), dtype=float64)"),
        ([1.5], "bfloat16", "array([1.5], dtype=bfloat16)"),
    ],
)
def test_repr(data, dtype, text):
    assert repr(np.array(data, dtype)) == text


def test_print_options_and_formats():
    x = np.array([math.pi] * 8)
    with np.printoptions():
        np.set_printoptions(precision=2, threshold=3, edgeitems=1)
        assert (str(x), np.get_printoptions()["precision"]) == ("[3.14 ... 3.14]", 2)
    assert f"{x[0]:.3f}" == "3.142"
    with pytest.raises(TypeError, match="0-d"):
        format(x, ".3f")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_pickle_and_deepcopy(duplicate):
    for dtype in ("bool", "uint64", "bfloat16", "float64"):
        for x in (
            np.array(1, dtype),
            np.zeros((0, 2), dtype),
            np.array([[0, 1], [1, 0]], dtype)[1],
        ):
            y = duplicate(x)
            assert (y.dtype, y.shape, y.tolist(), y.grad) == (x.dtype, x.shape, x.tolist(), None)
            assert not np.shares_memory(x, y)

    x = np.array([3])
    x.attach_grad("add")
    x.grad[:] = 1
    y, gradient = duplicate((x, x.grad))
    with autograd.record():
        z = y * y
    z.backward()
    assert (gradient.item(), x.grad.item()) == (7, 1)
    assert duplicate(np.float32) is np.float32


def test_dtype_names_are_dtypes_and_scalar_types():
    for named in (*np.numeric_dtypes, *np.boolean_dtypes, np.bfloat16):
        dtype = np.zeros(1, named).dtype
        assert dtype == named == dtype.type and named == str(dtype) == named.name
        assert numpy.zeros(1, named).dtype == dtype and {named: 1}[dtype]
        assert type(named(1)) is dtype.type and isinstance(named(1), named)
    assert np.float64 not in (None, np.float32, "float32")
    assert np.int32(np.array([2.5])).tolist() == [2]
    assert (np.NINF, math.copysign(1, np.NZERO)) == (-math.inf, -1)


def test_limits():
    assert np.finfo(np.float16)[:5] == (16, 2**-10, 65504, -65504, 2**-14)
    ours, theirs = np.finfo(np.zeros(1, "bfloat16")), ml_dtypes.finfo("bfloat16")
    assert (ours.eps, ours.max, ours.tiny) == (theirs.eps, theirs.max, theirs.tiny)
    assert np.iinfo("uint64")[:3] == (64, 2**64 - 1, 0)
    for function, dtype in ((np.finfo, "int8"), (np.iinfo, "bool")):
        with pytest.raises(error.ValueError, match=dtype):
            function(dtype)


def test_dtype_questions():
    small, half = np.ones(1, "int8"), np.ones(1, "float16")
    for a, b in ((small, half), (small, 2.5), (half, 2.5), (small, small.astype("uint8"))):
        assert np.result_type(a, b) == (a + b).dtype
    with pytest.raises(error.TypeError, match=r"result_type: .* uint64, int8"):
        np.result_type("uint64", small)
    assert np.promote_types("int64", np.float16) == "float16"
    assert np.can_cast(small, np.int16) and not np.can_cast("float64", half)
    assert np.can_cast("float64", half, "same_kind")
    smallest = [np.min_scalar_type(x) for x in (255, -129, 1e10, np.array(3, "int64"), half)]
    assert smallest == ["uint8", "int16", "float32", "uint8", "float16"]


def test_shape_questions_need_no_values():
    def describe(x):
        return np.shape(x), np.ndim(x), np.size(x), np.size(x, -1)

    expected = ((2, 3), 2, 6, 3)
    assert describe(HOST.tolist()) == mlarr.jit(describe)(np.array(HOST)) == expected


@pytest.fixture
def restored_modes():
    yield
    npx.set_np()


def test_numpy_mode(restored_modes):
    def current():
        return npx.is_np_shape(), npx.is_np_array()

    assert current() == (True, True)
    npx.reset_np()
    assert type(util.default_array(1)) is nd.NDArray and nd.array(1).shape == (1,)
    assert npx.use_np(current)() == (True, True)
    assert npx.use_np_shape(current)() == (True, False)
    assert npx.use_np_array(current)() == (False, True)
    with npx.np_shape(), npx.np_array(), ThreadPoolExecutor(1) as pool:
        assert (current(), pool.submit(current).result()) == ((True, True), (False, False))
    with pytest.raises(ValueError, match="shape=False"):
        npx.set_np(shape=False)
    assert current() == (False, False)


def test_default_dtype(restored_modes):
    @util.use_np_default_dtype
    class Wide:
        dtype = property(lambda self: np.ones(1).dtype)

    assert Wide().dtype == "float64" and not npx.is_np_default_dtype()
    npx.set_np(dtype=True)
    npx.waitall()
    assert (np.ones(1).dtype, nd.ones(1).dtype) == ("float64", np.float32)


def test_nd_array_shares_memory_and_compares_in_its_dtype():
    x = np.array([1, 2, 3])
    legacy = x.as_nd_ndarray()
    legacy[1:] *= 2
    assert x.tolist() == [1, 4, 6] and isinstance(x, nd.NDArray)
    assert repr(legacy > 2) == "\n[0. 1. 1.]\n<NDArray 3 @cpu(0)>"


class Doubling(gluon.HybridBlock):
    traces = 0

    def forward(self, x, as_nd=False):
        self.traces += 1
        return [x, (x * 2).as_nd_ndarray()] if as_nd else x * 2


@pytest.mark.parametrize(("static_shape", "traces"), [(False, 2), (True, 3)])
def test_static_shape_compiles_for_each_shape(static_shape, traces):
    block = Doubling()
    block.hybridize(static_alloc=True, static_shape=static_shape)
    for size in (2, 3, 4, 2):
        assert block(np.ones(size)).tolist() == [2] * size
    assert block.traces == traces


def test_block_must_not_return_both_kinds_of_arrays():
    with pytest.raises(TypeError, match="as_np_ndarray"):
        Doubling()(np.ones(2), as_nd=True)


@pytest.mark.parametrize("make", [np.array, np.asarray, np.sin])
def test_lists_nest_up_to_the_limit_on_axes(make):
    nested, endless = 0.0, []
    endless.append(endless)
    for _ in range(32):
        nested = [nested]
    assert make(nested).shape == (1,) * 32
    for too_deep in ([nested], endless, numpy.zeros((1,) * 33)):
        with pytest.raises(ValueError, match="at most 32 axes"):
            make(too_deep)


def test_spellings_of_the_array_api():
    x = np.array([[4.0, 0.0], [0.0, 7.0]])
    assert np.astype(x, "int8").dtype == "int8" and np.astype(x, x.dtype, copy=False) is x
    assert np.reshape(x, shape=(4,)).shape == np.reshape(x, newshape=-1).shape == (4,)
    np.reshape(x, -1, copy=True)[0], np.reshape(x, -1, copy=False)[3] = 9, -1
    with pytest.raises(TypeError, match="only one"):
        np.reshape(x, 4, newshape=4)
    with pytest.raises(ValueError, match="stream"):
        x.to_device(x.device, stream=1)
    assert np.linalg.eigh(x).eigenvalues.tolist() == [-1, 4]
    assert np.linalg.svd(x).S.tolist() == [4, 1]
    assert abs(np.linalg.qr(x).R).tolist() == [[4, 0], [0, 1]]
    assert np.linalg.slogdet(x).sign == -1
