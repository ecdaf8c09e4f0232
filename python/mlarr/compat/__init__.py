"""Runs MXNet programs unchanged: `python -m mlarr.compat script.py`, or `install()`."""

from __future__ import annotations

import os
import sys

import mlarr
from mlarr import error, util
from mlarr._core import modes
from mlarr._core.arguments import check_choice
from mlarr.compat import _dialect, _habits
from mlarr.compat._finder import VERSIONS, Finder

__all__ = ["install"]

_API_SETTING = "MLARR_MXNET_API"
# It holds an mxnet.py, which calls `install` in the processes that this one starts.
_PATH = os.path.join(os.path.dirname(__file__), "_path")


def install(api: int | None = None) -> None:
    """Serve `import mxnet` from mlarr, here and in the Python processes that this one starts.

    `api` is 1 to be MXNet 1.9.1, which starts without NumPy's semantics, or 2 to be 2.0.0, which
    starts with them. By default, MLARR_MXNET_API or else the main program's source decides.
    """
    if sys.modules.get("mxnet", mlarr) is not mlarr:
        raise error.MXNetError("install: another mxnet has been imported; call install() first")
    installed = next((finder for finder in sys.meta_path if isinstance(finder, Finder)), None)
    if installed is not None:
        if api not in (None, installed.api):
            raise error.ValueError(f"install: this process has api={installed.api}, got {api!r}")
        return
    if api is None:
        main = getattr(sys.modules.get("__main__"), "__file__", None)
        api = _chosen_api() or _dialect.api_of_file(main)
    check_choice(api, VERSIONS, "install", "api")
    sys.meta_path.insert(0, Finder(api))
    mlarr.__version__, modes.mxnet_api = VERSIONS[api], api
    util.set_np(shape=api == 2, array=api == 2)
    _habits.restore_numpy_aliases()
    _habits.rename_device(api)
    _pass_on(api)


def _chosen_api() -> int | None:
    setting = os.environ.get(_API_SETTING, "")
    if setting:
        check_choice(setting, [str(api) for api in VERSIONS], "install", _API_SETTING)
    return int(setting) if setting else None


def _pass_on(api: int) -> None:
    os.environ[_API_SETTING] = str(api)
    inherited = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    if _PATH not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([_PATH, *inherited])
    # multiprocessing gives its workers this list, whatever their environment says.
    if _PATH not in sys.path:
        sys.path.insert(1, _PATH)
