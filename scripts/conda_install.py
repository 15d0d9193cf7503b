"""Install conda-forge packages for any platform into a folder: PREFIX PLATFORM PACKAGE..."""

import asyncio
import sys

import rattler


async def install(prefix: str, platform: str, *packages: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=[platform, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, platform=rattler.Platform(platform), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
