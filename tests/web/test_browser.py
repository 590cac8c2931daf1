"""The tests' browser sees what the pages' tests count on it to see."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.deploy.support import call, tool
from tests.support.browser import start_browser
from tests.support.page import PHONE

FAULTY = """<!doctype html><meta charset=utf-8><link rel=icon href=data:,>
<meta http-equiv=Content-Security-Policy content="script-src 'unsafe-inline'">
<p>Some text</p><img src=picture.png><script src=blocked.js></script>
<button onclick="alert('asked')">Ask</button>
<script>console.log("said"); throw new Error("thrown")</script>"""


@pytest.fixture(scope="module")
def browser():
    with start_browser(dark=True) as running:
        yield running


@pytest.fixture
def site(tmp_path):
    (tmp_path / "index.html").write_text(FAULTY)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("served", [True, False])
def test_requests_and_faults_are_recorded(served, browser, site, tmp_path):
    (tmp_path / "file.html").write_text(FAULTY.replace(" src=", f" src={site}"))
    with browser.page() as page:
        page.open(site if served else tmp_path / "file.html").click("button")
        for word in ("said", "thrown", "asked", "script-src"):
            page.wait(lambda word=word: word in str(page.faults), word)
        page.wait(lambda: f"{site}picture.png" in page.requests)


def test_two_pages_share_nothing(browser, site):
    with browser.page() as one, browser.page(PHONE) as other:
        one.open(site).run("document.cookie = 'who=one'; localStorage.who = 'one'")
        assert other.requests == []
        other.open(site)
        state = "return [document.cookie, localStorage.length, innerWidth]"
        assert (one.run(state), other.run(state)) == (["who=one", 1, 1280], ["", 0, 360])
        assert other.run("return matchMedia('(prefers-color-scheme: dark)').matches")


def test_firefox_needs_only_the_machines_c_library():
    prefix = tool("geckodriver").parents[1]
    app = prefix / "bin/FirefoxApp"
    env = {"LD_LIBRARY_PATH": f"{app}:{prefix}/lib"}
    needed = re.findall(r"(\S+)\.so\S* => (\S+)", call("ldd", *app.glob("*.so"), env=env).stdout)
    elsewhere = {name for name, path in needed if not path.startswith(str(prefix))}
    assert "libc" in elsewhere
    assert elsewhere <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}
