"""What a team does on the review pages, with the default model and in a real browser."""

import shutil

import pytest

import facesift
from tests.support.browser import start_browser
from tests.support.examples import EXAMPLES
from tests.support.outputs import facesift as command
from tests.support.page import PHONE
from tests.support.provider import provider
from tests.support.reviewers import Reviewer, shown, sign_in
from tests.support.server import Served

IS_ON_SCREEN = """const box = document.querySelector(arguments[0]).getBoundingClientRect();
    return box.top >= -1 && box.bottom <= innerHeight"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    videos = shutil.copytree(EXAMPLES, folder / "videos")
    (videos / "real.mp4").rename(videos / "Café réal.mp4")
    facesift.screen([videos], folder / "out", workers=1)
    (videos / "cut-short.mkv").unlink()
    with (
        provider() as sso,
        Served(folder, "sifter", *sso, frames=None, FACESIFT_OIDC_CLIENT_SECRET="x") as running,
    ):
        yield running


def at_video(page, server, name, reviewer):
    video = Reviewer(server, "Setup").find(name)
    key = command("keys", "add", server.output, reviewer, "--role", "review").strip()
    sign_in(page.open(f"{server.url}/?show=all&video={video['id']}", "body.ready"), "", key)
    page.find("#reviewer, #sign-out")
    assert shown(page).startswith(name)
    return video


def test_a_link_survives_single_sign_on_and_a_dead_one_opens_no_other_video(browser, server):
    video = Reviewer(server, "Setup").find("two-people")
    with browser.page() as page:
        page.open(f"{server.url}/?video={video['id']}", "body.ready").click("#sso")
        page.click("button[name=sub][value=ana]")
        assert shown(page) == "two-people.mkv"
        assert page.text("#reviewer") == "ana@example.com"
        assert "Suspicious. Signs of forgery in the face on the left" in page.text("#verdict")
        page.click("#faces figure")
        page.find("#suspect")
        assert page.run("return suspect.offsetLeft < suspect.parentElement.clientWidth / 2")
        page.open(f"{server.url}/?video={'0' * 32}").find("#why-none", "has been forgotten")
        page.reload("#why-none")
        assert "has been forgotten" in page.text("#why-none")


def test_back_and_reload_keep_the_place_and_keys_do_what_they_say(browser, server):
    with browser.page() as page:
        at_video(page, server, "two-people", "Fay")
        assert page.texts("#videos .rank")[:3] == ["1", "2", "3"]
        page.click("#next")
        page.find("#heading", "forged.mp4")
        page.find("#edits .pair img")
        page.press(" ")  # it is for the clip, and not for the button
        page.reload()
        assert shown(page) == "forged.mp4"
        page.driver.back()
        page.find("#heading", "two-people.mkv")
        page.focus("#show")
        page.press("f")
        assert page.run("return show.value") == "all"
        page.select("#show", "all")
        page.wait(lambda: page.run("return document.activeElement !== show"))
        shown(page)
        page.press("j")
        page.find("#heading", "forged.mp4")
        page.select("#show", "suspicious")
        page.fill("#search", '"cafe real"')
        page.click("#hidden-matches", "1 more video")
        page.find("#heading", "Café réal.mp4")
        assert page.count(".alarming") == 0


def test_contradicting_a_colleague_stops_and_a_stale_settlement_is_refused(browser, server):
    gus, hal = Reviewer(server, "Gus"), Reviewer(server, "Hal")
    gus.label(video := gus.find("no-face"), "real")
    with browser.page() as page:
        at_video(page, server, "no-face", "Ida")
        page.find("#notices", "Gus says real")
        page.press("f")
        page.find("#said", "a colleague says otherwise")
        page.find("#disputes", "1 disputed")
        assert shown(page) == "no-face.mp4"
    gus.say(video, "settle", label="real", having_seen=2)
    late = {"id": "b" * 32, "action": "settle", "label": "fake", "having_seen": 2}
    assert hal.send("POST", f"videos/{video['id']}/entries", late).status_code == 409
    gus.say(video, "unmark")
    assert [(row["label"], row["reviewers"]) for row in gus.labels()] == [("fake", "Ida")]
    gus.say(gus.find("sound-only"), "note", note="Ask for another copy.")
    assert gus.labels()[-1]["notes"] == "Gus: Ask for another copy."


@pytest.mark.parametrize("name", ["cut-short", "sound-only"])
def test_what_cannot_be_seen_cannot_be_labelled(browser, server, name):
    with browser.page() as page:
        video = at_video(page, server, name, f"Jo {name}")
        page.find("#fake[aria-disabled=true]")
    entry = {"id": "c" * 32, "action": "label", "label": "fake"}
    refused = Reviewer(server, "Jo").send("POST", f"videos/{video['id']}/entries", entry)
    assert refused.status_code == 409


def test_each_tab_holds_its_video_until_its_reviewer_signs_out(server):
    kim, lee = Reviewer(server, "Kim"), Reviewer(server, "Lee")
    for tab, name in enumerate(names := ("forged", "two-people")):
        video = kim.find(name)["id"]
        kim.post("watch", {"ids": [video], "open": video, "holding": True, "tab": str(tab)})
    assert all("Kim" in lee.find(name)["others"] for name in names)
    kim.send("DELETE", "session").raise_for_status()
    assert not any("Kim" in lee.find(name)["others"] for name in names)


def test_on_a_phone_and_with_a_dropped_file(browser, server):
    with browser.page(PHONE) as page:
        at_video(page, server, "two-people", "Max")
        assert page.run(IS_ON_SCREEN, "#search")
        page.click("#next")
        page.find("#heading", "forged.mp4")
        assert page.run(IS_ON_SCREEN, "#heading")
        assert page.run(IS_ON_SCREEN, ".screen")
        page.click("nav a", "Overview")
        before = int(page.text(".counts .suspicious dd"))
        assert page.count("#volume i") == 14
        page.upload("#files", EXAMPLES / "two-people.mkv")
        page.find(".counts .suspicious dd", str(before + 1))
        assert "Suspicious. Signs of forgery in the face on the left" in page.text("#answers")
        page.click("#answers a")
        page.find("#faces img")  # the upload is gone, but a copy of it is there
