"""Controls the test device, a stand-in for NVIDIA's driver. See docs/gpu-testing.md."""

import ctypes
from pathlib import Path

LIBRARY = Path(__file__).parents[2] / "build/cmake/test-device/libcuda.so.1"


class Counters(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("launches", "instructions", "bank_conflicts")]


class DriverError(Exception):
    pass


class Driver:
    """Calls entry points by name, and raises what they report."""

    def __init__(self, path=LIBRARY):
        self.library = ctypes.CDLL(str(path))

    def __call__(self, function, *arguments):
        wide = [ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments]
        if status := getattr(self.library, function)(*wide):
            name, text = ctypes.c_char_p(), ctypes.c_char_p()
            self.library.cuGetErrorName(status, ctypes.byref(name))
            self.library.cuGetErrorString(status, ctypes.byref(text))
            raise DriverError(f"{name.value.decode()}: {text.value.decode()}")

    def get(self, function, *arguments):
        """What an entry point writes through its first argument."""
        result = ctypes.c_uint64()
        self(function, ctypes.byref(result), *arguments)
        return result.value

    def counters(self):
        counters = Counters()
        self("mlarrTestDeviceCounters", ctypes.byref(counters))
        return counters
