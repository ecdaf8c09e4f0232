"""Missing drivers and devices, memory, and forks."""

import os
import subprocess
import sys
import textwrap

import numpy
import pytest

import mlarr
from mlarr import np

REFUSAL = """
    import mlarr
    try:
        print(mlarr.num_gpus())
        mlarr.np.ones(2, device=mlarr.gpu())
    except mlarr.MXNetError as error:
        print(error)
"""


def output_of(script, **settings):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)]
    return subprocess.check_output(command, env=os.environ | settings, text=True, timeout=120)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"MLARR_CUDA_DRIVER": "/missing"}, "0\nones: gpu(0) is not available: there is no NVIDIA"),
        ({"MLARR_CUDA_DRIVER": "libm.so.6"}, "the NVIDIA driver lacks cuInit"),
        (
            {"MLARR_TEST_DEVICE_COUNT": "0"},
            "0\nones: gpu(0) is not available: the NVIDIA driver fi",
        ),
        ({"MLARR_TEST_DEVICE_CAPABILITY": "75"}, "capability 7.5, but mlarr needs 8.0"),
        ({"MLARR_TEST_DEVICE_DRIVER_VERSION": "11080"}, "for CUDA 11.8, but mlarr needs 12.0"),
    ],
)
def test_an_unusable_gpu_is_refused_with_the_reason(emulator, settings, expected):
    assert expected in output_of(REFUSAL, **settings)


def test_a_bad_number_is_refused(gpu):
    for number in (mlarr.num_gpus(), 2**70):
        with pytest.raises(ValueError, match=r"zeros: gpu\(\d+\) does not exist: .*gpu\(0\)"):
            np.zeros(2, device=mlarr.gpu(number))
    with pytest.raises(ValueError, match="does not exist"):
        mlarr.device.gpu_memory_info(mlarr.num_gpus())


def test_too_little_memory_names_the_gpu_and_loses_nothing(gpu):
    x = np.array([1, 2, 3], device=gpu)
    total = mlarr.device.gpu_memory_info()[1]
    with pytest.raises(MemoryError, match=rf"cannot allocate .* on gpu\(0\), .* free of {total} "):
        np.ones(total, device=gpu).wait_to_read()
    assert x.tolist() == [1, 2, 3]


def test_the_pool_is_bounded_and_yields_to_a_large_array(emulator):
    script = """
        import mlarr, numpy
        gpu = mlarr.gpu()
        def make(megabytes):
            return mlarr.np.array(numpy.zeros(megabytes << 18), device=gpu)
        def report():
            free = mlarr.device.gpu_memory_info()[0]
            print(free >> 20, *(size >> 20 for size in mlarr.profiler.memory(gpu).values()))
        held = [make(2) for _ in range(4)]
        del held
        report()
        held = make(2)
        report()
        held = held, make(13)
        report()
        del held
        gpu.empty_cache()
        report()
    """
    lines = output_of(script, MLARR_TEST_DEVICE_MEMORY_MB="16", MLARR_GPU_POOL_LIMIT_MB="4")
    # Free, live, peak and cached.
    assert lines.splitlines() == ["12 0 8 4", "12 2 8 2", "1 15 15 0", "16 0 15 0"]


def test_a_forked_child_keeps_the_host_and_is_told_about_the_gpu(emulator):
    script = """
        import os, mlarr
        x = mlarr.np.array([1, 2, 3], device=mlarr.gpu())
        if os.fork() == 0:
            try:
                x.asnumpy()
            except mlarr.MXNetError as error:
                print(error)
            del x
            print(mlarr.np.array([4]).item())
        else:
            print(os.wait()[1], x.tolist())
    """
    child, value, parent = output_of(script).splitlines()
    assert "CUDA does not survive a fork" in child
    assert (value, parent) == ("4.0", "0 [1.0, 2.0, 3.0]")


def test_a_kernels_check_raises_and_frees_its_memory(gpu, live_bytes):
    x, index = np.array([1, 2, 3], device=gpu), np.array([0, 1, 7], dtype="int64", device=gpu)
    live = live_bytes(gpu)
    with pytest.raises(IndexError, match="7"):
        x[index]
    assert live_bytes(gpu) == live
    numpy.testing.assert_array_equal(x[index[:2]].asnumpy(), [1, 2])
