"""The least time that this machine needs for some work, from its measured limits."""

import ctypes
import functools
import hashlib
import os
import subprocess
from pathlib import Path

from peers import cache_folder

# Larger than any cache.
MEMORY_BYTES = 256 << 20


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()]
    return ", ".join([facts.get("model name", os.uname().machine), *vectors[-1:]])


@functools.cache
def _library() -> ctypes.CDLL:
    source = Path(__file__).with_suffix(".cpp")
    key = hashlib.sha256(source.read_bytes() + processor().encode()).hexdigest()[:8]
    path = cache_folder() / f"roofline-{key}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        compiler = os.environ.get("MLARR_CXX", "g++")
        subprocess.run([compiler, *flags, "-pthread", source, "-o", unfinished], check=True)
        unfinished.replace(path)
    library = ctypes.CDLL(path)
    library.peakRate.restype = library.bandwidth.restype = ctypes.c_double
    return library


def peak_rate() -> float:
    """In float32 operations per second."""
    return _library().peakRate(len(os.sched_getaffinity(0)))


def bandwidth(footprint: int = MEMORY_BYTES) -> float:
    """In bytes read per second. A small footprint stays in a cache."""
    return _library().bandwidth(len(os.sched_getaffinity(0)), ctypes.c_int64(footprint))


def least_seconds(flops: float, footprint: int, dtype: str) -> float:
    """Measured afresh, because the speed of a shared machine drifts."""
    computing = flops / peak_rate() * (2 if dtype == "float64" else 1) if flops else 0
    return max(computing, footprint / bandwidth(footprint))
