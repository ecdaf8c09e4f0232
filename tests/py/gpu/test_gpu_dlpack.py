"""DLPack with a library that has memory and streams of its own on the GPU."""

import ctypes
import gc

import numpy
import pytest
from raw_kernels import current

import mlarr
import mlarr_runtime
from mlarr import _runtime, np
from mlarr_runtime import _dlpack

VALUES = numpy.arange(6, dtype="float32").reshape(2, 3)


class Foreign:
    """Another library's array, from before DLPack 1.0, which sees a GPU's memory as `view` does."""

    def __init__(self, view=lambda x: x):
        self.array = mlarr_runtime.to_gpu(VALUES)
        self.view = view
        self.streams = []

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.view(self.array._memory).__dlpack__()
        _dlpack.tensor_in(capsule).device_type = 2
        return capsule


def test_import_shares_memory_and_names_its_stream(gpu):
    foreign = Foreign()
    x = np.from_dlpack(foreign)
    assert x.device == gpu and foreign.streams == [_runtime.gpu_stream(x.device)]
    np.array(-VALUES).copyto(x)
    assert foreign.array.numpy().tolist() == (-VALUES).tolist()
    del foreign
    gc.collect()
    assert x.tolist() == (-VALUES).tolist()


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[::-1, ::2]])
def test_strided_memory_is_copied_on_the_gpu(gpu, view):
    x = np.from_dlpack(Foreign(view))
    assert (x.device, x.tolist()) == (gpu, view(VALUES).tolist())
    with pytest.raises(ValueError, match="strided"):
        np.from_dlpack(Foreign(view), copy=False)


def test_import_can_change_the_device(gpu):
    assert np.from_dlpack(Foreign(), device=mlarr.cpu()).tolist() == VALUES.tolist()
    assert np.from_dlpack(VALUES.copy(), device=gpu).device == gpu
    with pytest.raises(ValueError, match=r"from gpu\(0\) to cpu\(0\) needs a copy"):
        np.from_dlpack(Foreign(), device=mlarr.cpu(), copy=False)


def test_export_describes_the_gpus_memory(gpu):
    x = np.array(VALUES, device=mlarr.gpu(mlarr.num_gpus() - 1))
    expected = (2, x.device.device_id)
    capsule = x[1].__dlpack__()
    tensor = _dlpack.tensor_in(capsule)
    assert x.__dlpack_device__() == (tensor.device_type, tensor.device_id) == expected
    assert tensor.data == _runtime.address(x) + 12
    for shared in (np.from_dlpack(capsule), np.from_dlpack(x[1].__dlpack__(max_version=(1, 0)))):
        assert shared.device == x.device and np.shares_memory(shared, x)
    assert numpy.from_dlpack(x, device="cpu").tolist() == VALUES.tolist()


def test_export_makes_the_consumers_stream_wait(gpu, emulator):
    x = np.array(VALUES, device=gpu)
    with current(emulator):
        stream = emulator.get("cuStreamCreate", 1)
    for accepted in (None, -1, 1, 2, stream):
        x.__dlpack__(stream=accepted)
    for refused in (0, -2, "1"):
        with pytest.raises(ValueError, match="stream must be"):
            x.__dlpack__(stream=refused)
    no_stream = ctypes.c_int()
    with pytest.raises(mlarr.MXNetError, match="cannot make a stream wait"):
        x.__dlpack__(stream=ctypes.addressof(no_stream))
