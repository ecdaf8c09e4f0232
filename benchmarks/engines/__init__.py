"""Each workload, written as an expert in each library would write it.

An engine's module has a `VERSION`, the `LAYOUTS` of images that it should try, and `prepare`. That
takes a workload, its inputs as NumPy arrays, a layout and a device, and returns a function that
does the work once. `comparable` turns what that function returns into a list of NumPy arrays.
"""

from collections.abc import Callable
from typing import Any

from matrices import Host

Work = Callable[[], Any]


def in_layout(array: Host, layout: str) -> Host:
    """Workloads give images as NCHW."""
    return array.transpose(0, 2, 3, 1).copy() if layout == "NHWC" and array.ndim == 4 else array


def from_layout(array: Host, layout: str) -> Host:
    return array.transpose(0, 3, 1, 2) if layout == "NHWC" and array.ndim == 4 else array


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]
