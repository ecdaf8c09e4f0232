"""Working with NumPy, SciPy and PyTorch."""

import gc

import numpy
import pytest
import scipy.special
from numpy.testing import assert_allclose

import mlarr
from mlarr import autograd, error, np, npx


def ramp():
    return numpy.arange(6, dtype="float32").reshape(2, 3)


def test_numpy_shares_memory_unless_asked_to_copy():
    x = np.array(ramp())
    earlier, shared, copied = np.copy(x), numpy.asarray(x), numpy.array(x)
    shared[0, 0] = 7
    x += 1
    assert (shared[0, 0], copied[0, 0], earlier[0, 0].item()) == (8, 0, 0)
    assert numpy.shares_memory(shared[:, 1], x) and not np.may_share_memory(copied, x)
    with pytest.raises(ValueError, match="without a copy"):
        x.__array__("int8", copy=False)
    assert numpy.asarray(x.astype("bfloat16")).dtype == np.bfloat16


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64"])
def test_dlpack_with_numpy(dtype):
    host = numpy.zeros((2, 3), dtype)
    x = np.from_dlpack(host)
    back = numpy.from_dlpack(x[1])
    x[1, 2] = 1
    assert (x.dtype, host[1, 2], back[2]) == (dtype, 1, 1)
    del x, host
    gc.collect()
    assert back.tolist() == [0, 0, 1]


def test_memory_that_cannot_be_shared_is_copied():
    frozen, odd = ramp(), numpy.frombuffer(bytearray(9), "float32", offset=1)
    frozen.flags.writeable = False
    for host in (ramp().T, frozen, odd):
        x = np.from_dlpack(host)
        assert x.tolist() == host.tolist() and not np.shares_memory(x, host)
        with pytest.raises(ValueError, match="from_dlpack"):
            np.from_dlpack(host, copy=False)
    assert npx.from_dlpack(ramp().T.__dlpack__()).tolist() == ramp().T.tolist()


def test_capsule_is_used_once():
    x = np.zeros(2, "bfloat16")
    capsule = npx.to_dlpack_for_write(x)
    npx.from_dlpack(capsule)[:] = 1.5
    assert npx.from_dlpack(npx.to_dlpack_for_read(x)).tolist() == x.tolist() == [1.5, 1.5]
    with pytest.raises(ValueError, match="only once"):
        npx.from_dlpack(capsule)
    with pytest.raises(TypeError, match="list"):
        npx.from_dlpack([1])


def test_from_numpy():
    host = ramp().astype("float64")
    copied, shared = npx.from_numpy(host, zero_copy=False), npx.from_numpy(host)
    shared[0] = 9
    assert (host[0, 0], copied[0, 0].item(), copied.dtype) == (9, 0, "float64")
    assert not host.flags.writeable
    with pytest.raises(ValueError, match="zero_copy=False"):
        npx.from_numpy(ramp().T)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool"])
def test_dlpack_with_pytorch(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(2, 3, dtype=getattr(torch, dtype))
    x = np.from_dlpack(tensor)
    x[0, 0] = 1
    torch.from_dlpack(x[1])[2] = 1
    assert x.dtype == dtype
    assert x.tolist() == tensor.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert np.from_dlpack(tensor.T).tolist() == tensor.T.tolist()


@pytest.mark.parametrize("transform", [lambda f: f, mlarr.jit], ids=["eager", "jit"])
def test_numpys_functions_run_ours_and_have_gradients(transform):
    def function(x):
        joined = numpy.concatenate([ramp() * x, numpy.float32(2) * numpy.square(x)])
        return numpy.sum(numpy.add.reduce(joined))

    x = np.ones((2, 3))
    x.attach_grad()
    with autograd.record():
        y = transform(function)(x)
    y.backward()
    assert (type(y), y.dtype, y.item()) == (np.ndarray, "float32", 27)
    assert x.grad.tolist() == (ramp() + 4).tolist()


def test_numpy_scalar_on_the_left_keeps_the_arrays_dtype():
    x = np.ones(2, "float16")
    assert (numpy.float64(2) * x).dtype == (numpy.int64(2) - x).dtype == "float16"
    assert (numpy.float64(2) > x).tolist() == [True, True]


def test_out_may_be_of_either_library():
    host = original = ramp()
    x = np.ones((2, 3))
    host += x
    assert host is original and host.tolist() == (ramp() + 1).tolist()
    assert numpy.add(host, 1, out=x) is x and x.tolist() == (ramp() + 2).tolist()
    assert scipy.special.j0(np.zeros((2, 3)), out=x) is x and x.tolist() == [[1] * 3] * 2


def test_numpy_computes_what_mlarr_lacks_but_never_for_a_gradient_or_a_trace():
    x = np.array(ramp())
    bessel, spectrum = scipy.special.j0(x), numpy.fft.fft(x)
    assert (type(bessel), type(spectrum)) == (np.ndarray, numpy.ndarray)
    assert_allclose(bessel.asnumpy(), scipy.special.j0(ramp()))
    assert_allclose(spectrum, numpy.fft.fft(ramp()))
    assert numpy.subtract.outer(x[0], x[1]).shape == (3, 3)
    for function in (scipy.special.j0, numpy.fft.fft):
        with pytest.raises(error.ValueError, match="lacks"), autograd.record():
            function(x)
        with pytest.raises(error.ValueError, match="lacks"):
            mlarr.jit(function)(x)


def test_write_by_numpy_is_never_lost():
    x = np.zeros(2)
    with pytest.raises(ValueError, match="read-only"):
        numpy.place(x, [True, False], 1)
    with pytest.raises(NotImplementedError, match=r"add\.at"):
        numpy.add.at(x, [0], 1)


def test_third_librarys_array_gets_its_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "served"

        __array_function__ = __array_ufunc__

    x = np.ones(2)
    assert numpy.add(x, Other()) == numpy.concatenate([x, Other()]) == "served"


def test_array_namespace():
    x = np.ones(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2021.12") is np
    with pytest.raises(ValueError, match=r"2020\.10"):
        x.__array_namespace__(api_version="2020.10")
