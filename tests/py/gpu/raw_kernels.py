"""Runs PTX through the driver API, without mlarr."""

import contextlib
import ctypes

import numpy

# %in and %out are the two buffers, %t is the thread, and %mine is out + 4 t.
TEMPLATE = """
.version 7.8
.target sm_80
.address_size 64
{declarations}
.visible .entry kernel(.param .u64 first, .param .u64 second)
{{
    .reg .b64 %in, %out, %mine, %d<8>;
    .reg .b32 %t, %r<16>;
    .reg .b16 %h<4>;
    .reg .pred %p<4>;
    ld.param.u64 %in, [first];
    ld.param.u64 %out, [second];
    mov.u32 %t, %tid.x;
    mad.wide.u32 %mine, %t, 4, %out;
    {body}
    ret;
}}
"""


@contextlib.contextmanager
def current(driver, device=0):
    driver("cuCtxPushCurrent_v2", driver.get("cuDevicePrimaryCtxRetain", device))
    try:
        yield
    finally:
        driver("cuCtxPopCurrent_v2", None)


def load(driver, text):
    module = driver.get("cuModuleLoadDataEx", text.encode(), 0, None, None)
    return driver.get("cuModuleGetFunction", module, b"kernel")


def launch(driver, kernel, addresses=(0, 0), grid=(1, 1, 1), block=(1, 1, 1), shared=0):
    cells = [ctypes.c_uint64(address) for address in addresses]
    parameters = (ctypes.c_void_p * len(cells))(*map(ctypes.addressof, cells))
    driver("cuLaunchKernel", kernel, *grid, *block, shared, None, parameters, None)


def run_module(driver, text, data, shape, dtype, threads):
    """Gives the kernel `data` and a fresh buffer, and returns the latter."""
    data, result = numpy.ascontiguousarray(data), numpy.zeros(shape, dtype)
    with current(driver):
        source, target = (driver.get("cuMemAlloc_v2", each.nbytes) for each in (data, result))
        driver("cuMemcpyHtoDAsync_v2", source, data.ctypes.data, data.nbytes, None)
        launch(driver, load(driver, text), (source, target), block=(threads, 1, 1))
        driver("mlarrTestDeviceClearFaults")
        driver("cuMemcpyDtoHAsync_v2", result.ctypes.data, target, result.nbytes, None)
        driver("cuStreamSynchronize", None)
        for address in (source, target):
            driver("cuMemFree_v2", address)
    return result


def run(driver, body, data=(0,), *, threads=1, shape=None, dtype="uint32", declarations=""):
    text = TEMPLATE.format(body=body, declarations=declarations)
    return run_module(driver, text, data, shape or threads, dtype, threads)
