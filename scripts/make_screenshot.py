"""Make docs/report.png from examples/: python -m scripts.make_screenshot"""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.browser import start_browser

SIZE = (1280, 902)
# The page shows paths, so they must be plain, and not those of whoever runs this.
FOLDER = Path("/tmp/demo")


def facesift(*words):
    subprocess.run([sys.executable, "-m", "facesift", *words], check=True)


def photograph(folder):
    shutil.copytree("examples", folder / "examples")
    facesift("screen", folder / "examples", "--output", folder / "results", "--workers", "1")
    facesift("report", folder / "results", "--output", folder / "report.html")
    with start_browser() as browser, browser.page(SIZE) as page:
        page.open(folder / "report.html", ready="body.ready").press("f")
        page.screenshot("docs/report.png")


if __name__ == "__main__":
    try:
        FOLDER.mkdir()
    except FileExistsError:
        sys.exit(f"{FOLDER} is in the way; move it.")
    try:
        photograph(FOLDER)
    finally:
        shutil.rmtree(FOLDER)
