"""Install conda-forge packages: conda_install.py RATTLER_FOLDER PREFIX SPEC..."""

import asyncio
import sys


async def install(prefix: str, specs: list[str]) -> None:
    import rattler

    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=host)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    rattler_folder, prefix, *specs = sys.argv[1:]
    sys.path.insert(0, rattler_folder)
    try:
        asyncio.run(install(prefix, specs))
    except Exception as error:  # py-rattler's errors share no other base.
        sys.exit(f"{type(error).__name__}: {error}")
