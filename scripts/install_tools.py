"""Install a group of tests/tools.yml: python -m scripts.install_tools GROUP PREFIX"""

import asyncio
import os
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve

TOOLS = Path(__file__).parents[1] / "tests/tools.yml"


async def install_group(group, prefix):
    """It removes from the prefix what the group no longer lists."""
    wanted = yaml.safe_load(TOOLS.read_text())[group]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    group, prefix = sys.argv[1:]
    asyncio.run(install_group(group, Path(prefix).resolve()))
    # rattler's threads cannot be stopped, and now and then crash an interpreter that shuts down.
    os._exit(0)
