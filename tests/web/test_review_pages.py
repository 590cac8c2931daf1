"""The review pages, in a real browser."""

import csv
import io
import zipfile

import numpy as np
import pytest

import facesift
from facesift.inference.bundle import load_bundle
from tests.support.browser import start_browser
from tests.support.clips import write_clip
from tests.support.learning import write_headed_bundle
from tests.support.outputs import facesift as command
from tests.support.page import PHONE
from tests.support.portraits import scene
from tests.support.reviewers import Reviewer, ranking_of_files, shown, sign_in
from tests.support.server import Served

MARKUP = '<img src=x onerror=alert(1)>"&amp;'
DROP = """const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(arguments[1])], arguments[0]));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}))"""
CLICK_EARLY = """const lane = document.querySelector(".lane");
    lane.dispatchEvent(new MouseEvent("click", {clientX: lane.getBoundingClientRect().left + 2}))"""
FUMBLE = """for (const key of "fr")
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    model = write_headed_bundle(folder / "colours")
    with Served(folder, model, "--keep-uploads", "--workers", 1) as running:
        yield running


def enter(page, url, name):
    sign_in(page.open(url, ready="body.ready"), name)
    page.find("#sign-out")
    page.find("body.ready")
    return page


def write_videos(folder, count):
    """Fakes are greener, which the model does not see, and the least red, so it ranks them last."""
    face = scene(160, 160, ("astronaut", 0, 0, 160)) * 0.7
    around = np.hypot(*np.ogrid[-74:86, -80:80])[..., None] > 34
    for number in range(count):
        label = ["real", "fake"][number % 2]
        tint = [number - 4 * (number % 2), 60 * (number % 2), number % 5]
        # Its own pattern around the face, or all would be edits of one video.
        pattern = np.random.default_rng(number).choice([-50, 50], (32, 32, 1))
        pattern = pattern.repeat(5, 0).repeat(5, 1) * around
        image = np.clip(face + np.add(tint, 16) + pattern - pattern.mean(), 0, 255).astype(np.uint8)
        yield write_clip(folder / f"{label}-{number:02}.avi", [image] * 8, codec="mpeg4", rate=4)


def mark(page):
    name = shown(page)
    page.press(name[0])
    return name


def assert_tidy(page, server):
    assert all(url.startswith(server.url) for url in page.requests)
    page.resize(*PHONE)
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]


def test_from_an_empty_output_to_a_learned_model(browser, server, tmp_path):
    first, *rest = paths = list(write_videos(tmp_path, 16))
    with browser.page() as ana, browser.page() as bo:
        sign_in(ana.open(server.url, ready="body.ready"), "Ana", "wrong")
        ana.find("#refusal", "nor this server's token")
        enter(ana, server.url, "Ana").find("h2", "Start with one file")
        ana.run(DROP, first.name, list(first.read_bytes()))
        ana.find("#answers .answer", "It scores 0.")
        ana.find("#queue")
        ana.upload("#files", "\n".join(map(str, rest)))
        ana.wait(lambda: ana.count("#answers a") == len(paths))
        ana.click("#answers li:last-child a")
        assert shown(ana) == first.name
        ana.wait(lambda: ana.run("return clip.currentTime > 0 && clip.videoWidth === 160"))
        ana.click("nav a", "Learn")
        ana.find("#shortfall", "4 more real")
        ana.click("nav a", "Queue")
        assert shown(ana) != shown(enter(bo, server.url, MARKUP))
        ana.find("#videos .held", MARKUP)

        marked = [mark(page) for _ in range(3) for page in (ana, bo)]
        waiting = shown(ana), shown(bo)
        assert ana.faults + bo.faults == []
        server.kill()
        ana.press(waiting[0][0])
        ana.find("#trouble", "Not saved yet")
        ana.type("rfu")  # as someone does whose key seemed to do nothing
        bo.find("#trouble", "does not answer")
        server.start()
        marked += [waiting[0], mark(bo)]
        marked += [mark(page) for _ in range(4) for page in (ana, bo)]
        assert sorted(marked) == sorted(path.name for path in paths)
        ana.find("#why-none", "All done")
        bo.find("#why-none", "All done")

        bo.click("nav a", "Overview")
        rows = list(csv.DictReader(io.StringIO(bo.download("#download").decode("utf-8-sig"))))
        labels = {row["uri"].rpartition("/")[2]: (row["label"], row["reviewers"]) for row in rows}
        assert len(rows) == len(list((server.output / "review_labels").iterdir())) == len(paths)
        assert labels == {n: (n[:4], ["Ana", MARKUP][at % 2]) for at, n in enumerate(marked)}
        assert_tidy(bo, server)

        ana.click("nav a", "Learn")
        ana.click("#offer button", "Learn")
        ana.find("#outcome h2", "The new model is better")
        zipfile.ZipFile(io.BytesIO(ana.download(".learned [download]"))).extractall(
            tmp_path / "zip"
        )
        (bundle,) = map(load_bundle, (tmp_path / "zip").iterdir())
        assert bundle.card == load_bundle(ana.text(".learned pre")).card
        assert bundle.card.sha256 in facesift.read_results(server.output)["model_hash"].to_pylist()
        ana.click(".learned a", "See its ranking")
        ana.select("#show", "all")
        ana.wait(lambda: ana.count("#videos li") == len(paths))
        assert [name[:4] for name in ana.texts("#videos .name")] == ["fake"] * 8 + ["real"] * 8
        assert_tidy(ana, server)


def test_keys_notes_disputes_and_a_lapsed_session(browser, server, tmp_path):
    bo = Reviewer(server, "Bo")
    bo.run = ranking_of_files(server, tmp_path, 52, name="{}" + MARKUP)

    def labels():
        rows = [row for row in bo.labels() if row["uri"].startswith(str(tmp_path))]
        return {row["uri"].rpartition("/")[2].removesuffix(MARKUP): row["label"] for row in rows}

    with browser.page() as page:
        assert shown(enter(page, f"{server.url}/?run={bo.run}", "Cy")) == f"0{MARKUP}"
        page.type(f"nfr {MARKUP}\n")
        page.find("#history bdi", f"fr {MARKUP}")
        shown(page)
        page.run(FUMBLE)
        assert (shown(page), labels()) == (f"1{MARKUP}", {"0": "fake"})
        page.click("#real")
        assert shown(page) == f"2{MARKUP}"
        page.press("Enter", "z")
        assert (shown(page), labels()) == (f"1{MARKUP}", {"0": "fake"})

        bo.label(bo.find(f"/0{MARKUP}"), "real")
        page.press("k")
        page.find(".dispute", "Cy says fake; Bo says real")
        shown(page)
        page.click(".settle.real")
        assert (shown(page), page.count(".dispute"), labels()) == (f"0{MARKUP}", 0, {"0": "real"})

        page.type("//49<\n")
        page.find("#heading", "49<")
        page.fill("#search", "")
        page.find("#heading", "1<")
        page.click("#videos li", "50<")
        page.find("#heading", "50<")
        page.press("Escape", "j")
        assert (shown(page), page.text("#place"), page.faults) == (f"51{MARKUP}", "Page 2", [])
        page.reload()
        assert shown(page) == f"51{MARKUP}"

        page.run("return fetch('review/session', {method: 'DELETE', headers: {'X-Facesift': 1}})")
        sign_in(page, "Cy")
        page.wait(lambda: not page.run("return document.querySelector('dialog[open]')"))
        shown(page)
        page.press("f")
        page.find("#said", "Saved")
        assert labels() == {"0": "real", "51": "fake"}
        assert_tidy(page, server)


def test_the_sample_hides_the_scores_and_ends_in_a_threshold(browser, server, tmp_path):
    bo = Reviewer(server, "Bo")
    bo.run = ranking_of_files(server, tmp_path, 40)
    with browser.page() as page:
        enter(page, f"{server.url}/sample?run={bo.run}", "Di").click(
            "[data-post]", "Draw from the 40"
        )
        page.select("#fpr", "0.1")
        page.find("#needed", "29 more real videos needed")
        sample = bo.get("sample").json()["videos"]
        bo.label(sample[29], "real")
        for video in sample[2:29]:
            bo.label(video, "real", drawn="random")
        for number, key in ((1, "f"), (2, "r"), (30, "r")):
            assert sample[number - 1]["uri"].endswith(f"/{shown(page)}")
            assert "0.9" not in page.text("main")
            assert page.texts("#history li") == []
            assert "frame" not in page.text("#facts")  # how many were scored follows from scores
            page.press(key)
        page.find("#needed", "Enough")
        bo.label(sample[0], "real")
        page.click("#to-dispute", "Settle number 1")
        page.find(".dispute", "Di says fake; Bo says real")
        shown(page)
        page.click(".settle.fake")
        page.find("#needed", "Enough")
        shown(page)
        page.click("#set-threshold")
        page.find("#threshold", "at most 10% of real videos")
        assert "(0 of 29 were flagged)" in page.text("#threshold")
        assert_tidy(page, server)
        assert page.faults == []


def test_a_video_plays_from_anywhere_until_it_is_forgotten(browser, server, tmp_path):
    pair = scene(320, 160, ("astronaut", 0, 0, 160), ("hopper", 160, 0, 160))
    path = write_clip(tmp_path / "long.flv", [pair] * 30, codec="flv", rate=1)
    with browser.page() as page:
        enter(page, server.url, "Ed").upload("#files", path)
        page.click("#answers a")
        page.find("#heading", path.name)
        page.find("#clip-times", "no sound")
        shown(page)
        page.run(CLICK_EARLY)
        page.find("#clip-times", "0:00.0 to 0:06.0")
        page.press(".")
        page.find("#clip-times", "0:05.0 to 0:11.0")
        page.click("button.person", "Track 1")
        page.wait(lambda: {text[9:16] for text in page.texts("figcaption")} == {"track\xa01"})
        uris = facesift.read_results(server.output)["uri"].to_pylist()
        command("forget", server.output, next(uri for uri in uris if uri.endswith(path.name)))
        page.wait(lambda: path.name not in page.run("return review.textContent"))
        assert page.faults == []


def test_leaving_the_page_loses_no_dropped_file_unannounced(browser, server, clip):
    # A browser under a driver asks nobody, so this is whether it would.
    would_ask = 'return !dispatchEvent(new Event("beforeunload", {cancelable: true}))'
    with browser.page() as page:
        enter(page, server.url, "Gus").upload("#files", clip)
        page.find("#answers a", "Open")
        assert not page.run(would_ask)
        server.process.suspend()
        try:
            page.upload("#files", "\n".join([str(clip)] * 7))
            page.find("#answers .answer", "Waiting")
            assert page.run(would_ask)
            windows = len(page.driver.window_handles)
            page.click("#answers a", "Open")
            page.wait(lambda: len(page.driver.window_handles) > windows)
        finally:
            server.process.resume()
        page.wait(lambda: page.count("#answers a") == 8)
        assert not page.run(would_ask)


def test_the_answer_to_a_dropped_file_says_if_its_score_means_little(browser, server, tmp_path):
    path = write_clip(tmp_path / "small.mp4", [scene(160, 160, ("hopper", 0, 0, 100))])
    with browser.page() as page:
        enter(page, server.url, "Flo").upload("#files", path)
        page.find("#answers .answer", "Cannot tell")
        assert "is too small to judge" in page.text("#answers .answer")
