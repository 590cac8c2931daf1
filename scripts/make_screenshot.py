"""Make docs/report.png from examples/: python -m scripts.make_screenshot"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.browser import chromium, show

SIZE = {"width": 1280, "height": 872}


def facesift(*words):
    subprocess.run([sys.executable, "-m", "facesift", *words], check=True)


if __name__ == "__main__":
    # The page shows paths, so they must not be those of whoever runs this.
    with tempfile.TemporaryDirectory(prefix="demo-") as name, chromium() as browser:
        folder = Path(name)
        shutil.copytree("examples", folder / "examples")
        facesift("screen", folder / "examples", "--output", folder / "results", "--workers", "1")
        facesift("report", folder / "results", "--output", folder / "report.html")
        page = show(browser.new_page(viewport=SIZE), folder / "report.html")
        page.keyboard.press("f")
        page.screenshot(path="docs/report.png")
