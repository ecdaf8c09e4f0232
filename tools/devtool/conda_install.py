"""Install conda-forge packages: conda_install.py RATTLER_FOLDER DOWNLOADS PREFIX SPEC..."""

import asyncio
import sys
from pathlib import Path


async def install(downloads: Path, prefix: str, specs: list[str]) -> None:
    import rattler

    host = rattler.VirtualPackage.detect()
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=host)
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    rattler_folder, downloads, prefix, *specs = sys.argv[1:]
    sys.path.insert(0, rattler_folder)
    try:
        asyncio.run(install(Path(downloads), prefix, specs))
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:  # py-rattler's errors share no other base.
        sys.exit(f"{type(error).__name__}: {error}")
