"""A marker beside the score, in the table and on the page."""

import json
from dataclasses import replace

import pytest

from facesift.core.records import Result, Status, Video
from tests.support.browser import start_browser
from tests.support.outputs import card_of, commit, facesift

MARKUP = "<img src=x onerror=alert(1)></script>"
SENTENCE = f'An unsigned AIGC tag says that it is AI-generated (producer "{MARKUP}").'


@pytest.fixture
def dest(tmp_path):
    marker = json.dumps({"aigc": {"label": 1, "producer": MARKUP}})
    scored = Result(status=Status.SCORED, score=0.2, duration_s=1)
    results = {
        "/marked.mp4": replace(scored, score=0.3, provenance=marker),
        "/plain.mp4": scored,
        "/faceless.mp4": Result(status=Status.NO_FACE, provenance=marker),
    }
    rows = [(Video(uri, "1-1"), result) for uri, result in results.items()]
    return commit(tmp_path / "out", card_of("m"), rows)


def test_the_table_has_it_under_the_videos_row(dest):
    lines = facesift("results", dest).splitlines()
    above = [lines[at - 2].split()[4] for at, line in enumerate(lines) if line.strip() == SENTENCE]
    assert above == ["/marked.mp4", "/faceless.mp4"]


def test_the_page_shows_it_as_text_and_not_in_the_blind_sample(dest, tmp_path):
    facesift("report", dest, "--output", tmp_path / "report.html", "--top", 0, "--random", 2)
    with start_browser() as browser, browser.page() as page:
        page.open(tmp_path / "report.html", ready="body.ready")
        assert page.text("#detail .provenance") == SENTENCE
        assert page.count("#videos .provenance") == 1
        assert page.texts("#unscored-videos .cause") == [SENTENCE]
        assert page.count("img[src=x]") == 0
        page.click("#show-sample")
        page.click("#videos li", "marked.mp4")
        assert page.count(".provenance") == 0
