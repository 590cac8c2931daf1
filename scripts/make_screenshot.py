"""Make docs/review.png from examples/: python -m scripts.make_screenshot"""

import shutil
import sys
from pathlib import Path

from tests.support.browser import start_browser
from tests.support.commands import run
from tests.support.reviewers import Reviewer, shown, sign_in
from tests.support.server import Served

SIZE = (1280, 920)
# The page shows paths, so they must be plain, and not those of whoever runs this.
FOLDER = Path("/tmp/demo")


def photograph(folder):
    shutil.copytree("examples", folder / "examples")
    run("screen", folder / "examples", "--output", folder / "out", "--workers", 1)
    with (
        Served(folder, "sifter", frames=32) as server,
        start_browser() as browser,
        browser.page(SIZE) as page,
    ):
        colleague = Reviewer(server, "Bo")
        colleague.label(colleague.find("forged"), "fake")
        colleague.say(colleague.find("two-people"), "note", note="Her face changes after a second.")
        colleague.post("take", {"ids": [colleague.find("real")["id"]], "unlabelled": True})
        address = f"{server.url}/?show=all&video={colleague.find('two-people')['id']}"
        sign_in(page.open(address, ready="body.ready"), "Ana")
        shown(page)
        page.wait(lambda: page.run("return clip.currentTime > 0"))
        page.run("clip.pause(); clip.currentTime = 1.2; clip.controls = false")
        page.wait(lambda: page.run("return !clip.seeking"))
        page.screenshot("docs/review.png")


if __name__ == "__main__":
    try:
        FOLDER.mkdir()
    except FileExistsError:
        sys.exit(f"{FOLDER} is in the way; move it.")
    try:
        photograph(FOLDER)
    finally:
        shutil.rmtree(FOLDER)
