"""The build backend that pip calls: scikit-build-core, once the toolchain is installed."""

import sys
from pathlib import Path

# Before any other import, so that any Python gets this message and downloads nothing.
if sys.implementation.name != "cpython" or sys.version_info[:2] != (3, 12):
    sys.exit(
        "mlarr needs CPython 3.12, which MLIR's bindings are built for; this is "
        f"{sys.implementation.name} {sys.version.split()[0]}"
    )

from devtool.support import ROOT, DevError
from devtool.wheels import call_hook


def _call(hook: str, folder: str, settings: dict[str, str] | None) -> str:
    try:
        return call_hook(hook, ROOT, Path(folder), settings or {})
    except DevError as error:
        sys.exit(f"mlarr: {error}")


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, str] | None = None
) -> str:
    return _call("prepare_metadata_for_build_wheel", metadata_directory, config_settings)


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # The metadata is made again: only a full build adds the third-party licences to it.
    return _call("build_wheel", wheel_directory, config_settings)


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    return _call("build_sdist", sdist_directory, config_settings)
