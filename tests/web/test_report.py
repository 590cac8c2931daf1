"""The page, in a real browser."""

import base64
import csv
import json
import shutil
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

import cv2
import numpy as np
import pytest

from facesift import FacesiftError
from facesift.core.records import Result, Status, Video
from facesift.evaluation.labels import read_labels
from facesift.evaluation.sampling import random_order, scored_by_age
from facesift.results.catalog import Catalog
from facesift.results.queries import read_runs
from facesift.storage.store import open_store
from facesift.web.report import listing
from facesift.web.report import report as reporting
from facesift_train.data.datasets.folders import read_folders
from tests.support.browser import start_browser
from tests.support.clips import write_clip
from tests.support.outputs import (
    card_of,
    commit,
    facesift,
    screen_into,
    write_copies,
    write_labels,
    write_scores,
)
from tests.support.planted import plant, write_planted_bundle
from tests.support.portraits import scene

MARKUP = '<img src=x onerror=alert(1)>"&amp;<!--<script>.mp4'
CLOSING = "/in/</script><script>alert(1)</script>{{7*7}}.mp4"


@pytest.fixture(scope="module")
def browser():
    with start_browser() as running:
        yield running


@pytest.fixture
def page(browser):
    """Any request, dialog or error fails the test."""
    with browser.page() as page:
        yield page
    assert [url for url in page.requests if not url.endswith(".html")] + page.faults == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Real videos in in/, their results in out/, and report.html."""
    folder = tmp_path_factory.mktemp("review").resolve()
    (videos := folder / "in").mkdir()
    pair = scene(320, 160, ("astronaut", 0, 0, 160), ("hopper", 160, 0, 160))
    write_clip(videos / "pair.mp4", [pair] * 4 + [plant(pair, 240, 52, 7)] * 2 + [pair] * 2, rate=1)
    for name in (MARKUP, "=1+1.mp4", "changed.mp4", "gone.mp4"):
        with write_clip(videos / name, [pair[:, :160]] * 2).open("ab") as file:
            file.write(b"\0\0\0\x0cfree" + name[:4].encode())  # so that they are not copies
    write_clip(videos / "no-face.mp4", [scene(64, 64)])
    (videos / "<b>empty.mp4").touch()
    model = write_planted_bundle(folder / "planted")
    screen_into(folder / "out", sorted(videos.iterdir()), model)
    (videos / "gone.mp4").unlink()
    shutil.copy(videos / "pair.mp4", videos / "changed.mp4")
    printed = facesift("report", folder / "out", "-o", folder / "report.html", "--model", model)
    assert "could not be read again: 2." in printed
    return folder


@pytest.fixture
def many(tmp_path):
    scores = {f"/in/{n:03}.mp4": (n / 200, 0.999 if n == 10 else n / 200) for n in range(120)}
    return write_scores(tmp_path / "out", scores | {"/in/none.mp4": None})


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    """Results of seven pictures that can be seen."""
    folder = tmp_path_factory.mktemp("stills").resolve()
    face = scene(160, 160, ("astronaut", 0, 0, 160))
    for n in range(7):
        cv2.imwrite(str(folder / f"{n}.png"), plant(face, 80, 52, n + 1)[..., ::-1])
    screen_into(folder / "out", sorted(folder.glob("*.png")), write_planted_bundle(folder / "m"))
    return folder / "out"


def show(page, path):
    return page.open(path, ready="body.ready")


def mark(page, keys):
    """At a person's pace."""
    for key in keys:
        page.find("#detail:not([aria-busy=true])")
        page.press(key)


def report(page, dest, *words):
    top = [] if "--top" in words else ["--top", 0]
    facesift("report", dest, "--output", dest.parent / "report.html", *top, *words)
    return show(page, dest.parent / "report.html")


def names(page, where="#videos"):
    return page.texts(f"{where} .name")


def choose(page, name):
    page.click("#videos li", name)
    return page.text("#detail")


def download(page, path):
    path.write_bytes(page.download("#download"))
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def first_picture(page, selector):
    source = page.run("return document.querySelector(arguments[0]).src", selector)
    data = base64.b64decode(source.partition(",")[2])
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)


def test_the_top_video_shows_who_when_and_where(page, folder):
    show(page, folder / "report.html")
    assert names(page, "#detail") == names(page)[:1] == ["pair.mp4"]
    assert "0:03.5 to 0:05.5" in page.text(".figures")
    counts = """return [...document.querySelectorAll(".lane")].map(
        (lane) => ["i", ".in-peak"].map((part) => lane.querySelectorAll(part).length))"""
    assert page.run(counts) == [[8, 2], [8, 0]]
    captions = page.texts("figcaption")
    assert sorted(caption[:6] for caption in captions[:2]) == ["0:04.0", "0:05.0"]
    face, heat = first_picture(page, ".faces img"), first_picture(page, ".heat")
    spot = np.argwhere(face @ [-1, 1, -1] > 100).mean(axis=0) / len(face)
    assert np.argwhere(heat.sum(axis=2) > 300).mean(axis=0) / len(heat) == pytest.approx(
        spot, abs=0.04
    )
    assert page.run("return [...document.images].every((image) => image.naturalWidth > 0)")
    page.press("h")
    widths = [page.find(s).rect["width"] for s in (".faces img", ".heat")]
    assert widths[0] == widths[1]


def test_what_is_not_known_is_said(page, folder):
    show(page, folder / "report.html")
    assert "perfect on green spots" in page.text("#model")
    assert "It sees <green> alone." in page.text("#model")
    assert "Play video" in choose(page, "pair.mp4")
    assert "Play video" not in choose(page, "changed.mp4")
    for name, said in (("changed.mp4", "has changed"), ("gone.mp4", "has gone")):
        assert said in choose(page, name)
        assert (page.count("#detail img"), page.count(".lane")) == (0, 1)
    assert sorted(names(page, "#unscored")) == ["<b>empty.mp4", "no-face.mp4"]
    assert "no-face.mp4" not in names(page)
    page.select("#unscored-status", "unreadable")
    assert names(page, "#unscored") == ["<b>empty.mp4"]


def test_nothing_spills_over_the_side(page, folder):
    show(page, folder / "report.html")
    for name in ("pair.mp4", "onerror"):
        choose(page, name)
        for width in (340, 900):
            page.resize(width, 800)
            assert page.run("return document.documentElement.scrollWidth") <= width


def test_marks_outlast_the_page_and_training_reads_them(page, folder, tmp_path):
    show(page, folder / "report.html")
    assert names(page)[:3] == ["pair.mp4", MARKUP, "=1+1.mp4"]
    mark(page, "frfkrrku")
    show(page, folder / "report.html")
    assert {row["drawn"] for row in download(page, tmp_path / "labels.csv")} == {"rank"}
    samples = read_folders(folder / "in", tmp_path / "labels.csv").samples
    assert {each.key: each.label for each in samples} == {"pair.mp4": 1, MARKUP: 0, "=1+1.mp4": 0}


def test_marks_outlast_a_reload_the_browser_and_a_new_report(many, tmp_path):
    with start_browser(profile=tmp_path / "profile") as browser, browser.page() as page:
        mark(report(page, many), "fr")
        page.reload(ready="body.ready")
        assert page.text("#progress") == "2 marked"
    write_scores(many, {"/in/new.mp4": 0.001})
    with start_browser(profile=tmp_path / "profile") as browser, browser.page() as page:
        assert show(page, tmp_path / "report.html").text("#progress") == "2 marked"
        report(page, many)
        assert page.texts("#videos .tag:not(.cannot_tell)") == ["fake", "real"]


def load(page, path):
    page.run("document.getElementById('loaded').textContent = ''")
    page.upload("#labels-file", path)
    return page.text("#loaded")


def test_downloaded_marks_load_into_a_report_elsewhere(browser, page, stills, tmp_path):
    dest = shutil.copytree(stills, tmp_path / "out")
    odd = {'=a\x1b\u202e;+1,"é"\n\\u{41}.mp4': 1.0, CLOSING: 0.9999}
    write_scores(dest, odd, sha256=read_runs(Catalog(open_store(dest)))[0].model_hash)
    mark(report(page, dest, "--random", 9), "fr")
    page.click("#show-sample")
    mark(page, "r" * 9)
    unjudged = len(list(dropwhile(lambda name: ".png" not in name, reversed(names(page))))) - 7
    rows = download(page, tmp_path / "labels.csv")
    assert [row["drawn"] for row in rows] == ["rank"] * 2 + ["random"] * 7 + ["unjudged"] * unjudged
    with (tmp_path / "resaved.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows), []])
    moved = (tmp_path / "report.html").rename(tmp_path / "moved.html")
    for name in ("labels.csv", "resaved.csv"):
        with browser.page() as other:
            assert load(show(other, moved), tmp_path / name) == "Loaded 9 labels."
            assert show(other, moved).texts("#videos .tag:not(.cannot_tell)")[:2] == [
                "fake",
                "real",
            ]
            assert download(other, tmp_path / "again.csv") == rows


def test_loading_replaces_no_mark_and_takes_no_part_of_a_wrong_file(page, many, tmp_path):
    mark(report(page, many), "f")
    good = b"uri,label,version\n/in/010.mp4,real,1-1\n/in/119.mp4,Real,1-1\n"
    for content, said in (
        (b"", "no labels"),
        (good + b"/in/118.mp4,maybe,1-1", "row 4"),
        (good + b"/in/\xe9.mp4,real,1-1", "UTF-8"),
        (good, "1 label. Marked here already, and left so: 1."),
    ):
        assert page.text("#progress") == "1 marked"
        (tmp_path / "l.csv").write_bytes(content)
        assert said in load(page, tmp_path / "l.csv")
    assert page.texts("#videos .tag:not(.cannot_tell)") == ["fake", "real"]


def test_named_videos_are_all_that_a_page_holds(page, folder, tmp_path):
    dest = shutil.copytree(folder / "out", tmp_path / "out")
    report(page, dest, "in/=1+1.MP4", folder / "in/no-face.mp4")
    assert (names(page), names(page, "#unscored")) == (["=1+1.mp4"], ["no-face.mp4"])
    assert page.count(".faces img") > 0
    with pytest.raises(FacesiftError, match="is named 'nowhere'"):
        report(page, dest, "pair", "nowhere")
    with pytest.raises(FacesiftError, match="leave out --random"):
        report(page, dest, "pair", "--random", 5)


def test_copies_are_ranked_once_with_their_count(page, tmp_path):
    result = Result(status=Status.SCORED, score=0.5, duration_s=1)
    hashes = {"/a/same.mp4": "1", "/b/same.mp4": "1", "/other.mp4": "2"}
    rows = [(Video(uri, "1-1"), replace(result, sha256=each)) for uri, each in hashes.items()]
    report(page, dest := commit(tmp_path / "out", card_of("m"), rows), "--random", 3)
    assert (names(page), page.texts("#videos .tag:not(.cannot_tell)")) == (
        ["same.mp4", "other.mp4"],
        ["2 copies"],
    )
    with pytest.raises(FacesiftError, match="2 videos are named 'same'"):
        report(page, dest, "same")


def test_names_stay_text_in_the_page_and_the_labels(page, tmp_path):
    scores = {CLOSING: 0.9, "=cmd|x.mp4": 0.8, "/in/a\u202e4pm.exe": 0.7}
    dest = write_scores(tmp_path / "<!--<script>", scores, model="</title><i>")
    report(page, dest, "--top", 3)
    assert names(page) == ["script>{{7*7}}.mp4", "=cmd|x.mp4", "a\\u202e4pm.exe"]
    assert page.driver.title == "facesift review: </title><i>"
    mark(page, "rr")
    labels = tmp_path / "labels.csv"
    assert [row["uri"] for row in download(page, labels)] == [CLOSING, "'=cmd|x.mp4"]
    labels.write_text(labels.read_text().replace('"rank"', '""'))
    assert "0 of 2" in facesift("calibrate", dest, "--labels", labels, "--fpr", 0.8)


def test_the_labels_guard_a_name_as_the_export_does(page, tmp_path):
    name = "/in/a\x1b[2J\u202e;=1+1; \"@b\t-c;'+d.mp4"
    report(page, write_scores(tmp_path / "out", {name: 0.5}))
    mark(page, "r")
    (row,) = download(page, tmp_path / "labels.csv")
    assert row["uri"] == "/in/a\\u{1b}[2J\\u{202e};'=1+1;' \"@b\t'-c;''+d.mp4"
    assert read_labels(tmp_path / "labels.csv")[0].path == name


def test_ranking_filters_and_pages(page, many, tmp_path):
    labels = write_labels(tmp_path / "l.csv", [(f"{n:03}.mp4", 0) for n in range(80, 117)])
    facesift("calibrate", many, "--labels", labels, "--fpr", 0.1)
    report(page, many)
    assert names(page)[:2] == ["010.mp4", "119.mp4"]
    assert "peak above 0.58" in page.text("#summary")
    page.select("#by", "score")
    page.click("#videos-pager button", "More")
    page.press("k")
    assert (names(page, "#detail"), len(names(page))) == (["070.mp4"], 50)
    page.select("#only", "flagged")
    assert names(page) == ["119.mp4", "118.mp4", "117.mp4", "010.mp4"]
    page.select("#only", "all")
    page.click("[title*='0.55 to 0.575']")
    assert len(names(page)) == 10
    page.type("/113.MP4")
    assert names(page) == ["113.mp4"]
    mark(page, "fr")
    page.press("Escape")
    page.press("f")
    assert (names(page), page.text("#progress")) == ([], "0 marked")


def sample_of(page, dest, *words):
    report(page, dest, "--random", *words).click("#show-sample")
    return names(page)


def calibrated(page, dest, tmp_path):
    rows = download(page, labels := tmp_path / "labels.csv")
    # Or the stills, which are edits of one picture, would count once.
    write_labels(
        labels, [[*row.values(), row["uri"]] for row in rows], ",".join([*rows[0], "group"])
    )
    return facesift("calibrate", dest, "--labels", labels, "--fpr", 0.8)


def test_only_marks_given_in_an_unbroken_start_of_the_sample_calibrate(page, stills, tmp_path):
    mark(report(page, stills), "r" * 7)
    sample = sample_of(page, stills, 7)
    with pytest.raises(FacesiftError, match="labels give 0"):
        calibrated(page, stills, tmp_path)
    assert "Peak" not in page.text("#detail")
    assert page.count("#videos .value, .lane, #videos .tag, #detail [aria-pressed=true]") == 0
    mark(page, "rrrjr")
    assert "4 real in the sample; number 4 was skipped" in page.text("#progress")
    printed = calibrated(page, stills, tmp_path)
    assert " of 3 were" in printed
    assert "video that was skipped: 1\n" in printed
    page.click("#show-ranked")
    for name, key in zip(sample, "rf", strict=False):
        choose(page, name)
        mark(page, key)
    assert " of 2 were flagged, and " in calibrated(page, stills, tmp_path)


def test_a_sampled_video_with_no_pictures_counts_against_the_bound(page, stills, tmp_path):
    first = stills.parent / sample_of(page, stills, 7)[0]
    away = first.rename(tmp_path / "away.png")
    try:
        sample_of(page, stills, 7)
    finally:
        away.rename(first)
    mark(page, "kf" + "r" * 6)
    assert page.text("#progress") == "6 marked, 6 real in the sample"
    assert " of 1 that were unseen" in calibrated(page, stills, tmp_path)


def test_two_samples_fill_none_of_each_others_gaps(page, stills, tmp_path):
    first = sample_of(page, stills, 7)
    mark(page, "rr")
    second = sample_of(page, stills, 7, "--seed", 1)
    skipped, last = [name for name in second if name not in first[:2]][:2]
    choose(page, last)
    mark(page, "r")
    report(page, stills)
    assert skipped not in str(download(page, tmp_path / "labels.csv"))
    assert " of 2 were" in calibrated(page, stills, tmp_path)


def test_marks_that_an_earlier_release_kept_are_numbered_anew(page, many, tmp_path):
    sample = sample_of(page, many, 9)
    kept = [
        {"uri": f"/in/{name}", "version": "1-1", "label": "real", "drawn": "random"}
        for name in (*sample[:2], "none.mp4")
    ]
    stored = [f"facesift labels 1 {many}", json.dumps(kept)]
    page.run("localStorage.setItem(...arguments)", *stored)
    sample_of(page, many, 9)
    rows = [(row["drawn"], row["sample"][:4]) for row in download(page, tmp_path / "labels.csv")]
    assert rows == [("random", "1 of"), ("random", "2 of"), ("other", "")]


@pytest.mark.parametrize(
    ("clicks", "keys"), [(2, []), (1, ["Enter"]), (1, ["Space"]), (2, ["Enter", "Space"])]
)
def test_one_press_of_a_button_labels_one_video(clicks, keys, page, many):
    report(page, many)
    (page.double_click if clicks == 2 else page.click)("#detail button.real")
    page.press(*keys)
    assert (page.text("#progress"), names(page, "#detail")) == ("1 marked", ["119.mp4"])


def test_a_quick_double_press_marks_one_video(page, many):
    report(page, many).run("""for (const key of "ff")
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))""")
    assert page.text("#progress") == "1 marked"


def test_typing_in_a_menu_labels_nothing(page, many):
    report(page, many)
    for menu in ("#by", "#only"):
        page.focus(menu)
        mark(page, "fr")
    assert page.text("#progress") == "0 marked"
    page.press("Escape")
    page.press("f")
    assert page.text("#progress") == "1 marked"


def test_undo_restores_each_label_and_shows_its_video(page, many):
    def shown():
        pressed = page.texts("#detail [aria-pressed=true]")
        return *names(page, "#detail"), *pressed

    mark(report(page, many), "rfkrku")
    page.type("/nothing\nz")
    assert shown() == ("119.mp4", "RealR")
    page.press("Control+z")
    assert shown() == ("119.mp4", "FakeF")
    page.click("#detail .undo")
    assert shown() == ("119.mp4",)
    page.type("zz")
    assert (shown(), page.text("#progress")) == (("010.mp4",), "0 marked")


def test_a_sample_ignores_the_scores_and_grows_without_changing(many):
    write_scores(many, {f"/in/{n:03}.mp4": 1 - n / 200 for n in range(120)}, model="reversed")
    one, other = (catalog := Catalog(open_store(many))).runs()

    def sample(run, count, seed):
        return random_order(scored_by_age(catalog, run), seed)[:count]

    assert sample(one, 5, 0) == sample(other, 9, 0)[:5] != sample(one, 5, 1)
    assert "/in/none.mp4" not in sample(one, 500, 0)


def test_copies_share_one_turn_in_a_sample_and_the_newest_takes_it(tmp_path):
    def sample():
        (run,) = (catalog := Catalog(open_store(tmp_path))).runs()
        return random_order(scored_by_age(catalog, run))

    write_copies(tmp_path, {f"/in/{n}": (0.5, str(n)) for n in range(9)})
    before = sample()
    write_copies(tmp_path, {"/moved/3": (0.5, "3")})
    assert sample() == [uri.replace("/in/3", "/moved/3") for uri in before]


def test_heat_maps_come_only_from_the_weights_that_scored(page, folder, tmp_path):
    dest = shutil.copytree(folder / "out", tmp_path / "out")
    report(page, dest, "--top", 1)
    assert "No heat maps" in page.text("#notes")
    assert (page.count(".faces img"), page.count(".heat")) == (4, 0)
    retrained = write_planted_bundle(tmp_path / "planted", gain=300.0)
    with pytest.raises(FacesiftError, match="No results are of the model"):
        report(page, dest, "--model", retrained)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(FacesiftError, match="are now"):
        patch.chdir(tmp_path)
        report(page, dest, "--model", "planted")


def test_heat_maps_from_triton_are_of_the_version_that_scored(page, folder, triton, tmp_path):
    dest = shutil.copytree(folder / "out", tmp_path / "out")
    name, version = triton.serve(folder / "planted")
    triton.serve(write_planted_bundle(tmp_path / "planted", gain=300.0))
    with pytest.raises(FacesiftError, match="give their NAME:VERSION"):
        report(page, dest, "--triton", triton.address)
    report(page, dest, "--top", 1, "--triton", triton.address, "--model", f"{name}:{version}")
    served = first_picture(page, ".heat")
    assert np.abs(served - first_picture(show(page, folder / "report.html"), ".heat")).max() < 8


def test_format_1_alone_and_mixed(page, tmp_path):
    dest = shutil.copytree(Path(__file__).parents[1] / "results/format-1", tmp_path / "out")
    report(page, dest, "--top", 2)
    assert (names(page), page.count(".lane i")) == (["forged.mp4", "real.mp4"], 4)
    assert "null" not in page.text("main")
    write_scores(dest, {f"/in/{n}.mp4": 0.5 for n in range(5)})
    (card,) = (dest / "models").iterdir()
    card.unlink()
    assert "Accuracy and limits unknown" in report(page, dest).text("#model")
    assert "Not on this page" in page.text("#notes")


def test_a_row_without_a_peak_is_ranked_by_its_mean_among_the_others(page, tmp_path):
    scores = {"/a.mp4": (0.1, 0.9), "/b.mp4": (0.5, None), "/c.mp4": (0.2, 0.3)}
    report(page, write_scores(tmp_path / "out", scores))
    assert page.texts("#videos .value") == ["0.900", "0.500", "0.300"]


def test_with_nothing_scored_nothing_looks_clean(page, tmp_path):
    report(page, write_scores(tmp_path / "out", {"/in/a.mp4": None}), "--top", 5, "--random", 5)
    mark(page, "jfu")
    assert (names(page), names(page, "#unscored")) == ([], ["a.mp4"])


def test_a_damaged_video_without_a_face_is_not_counted_among_the_scored(many, tmp_path):
    damaged = Result(status=Status.NO_FACE, partial=True)
    commit(many, card_of("m"), [(Video("/in/cut.mp4", "1-1"), damaged)])
    facesift("report", many, "--output", tmp_path / "report.html", "--top", 0)
    assert "<dt>scored</dt><dd>120</dd>" in (tmp_path / "report.html").read_text()


def test_a_list_that_is_cut_short_says_so_and_the_histogram_is_whole(page, many, monkeypatch):
    for module in (listing, reporting):
        monkeypatch.setattr(module, "MOST_LISTED", 10)
    report(page, many)
    assert len(names(page)) == 11
    assert "stops after 10 videos" in page.text("#notes")
    assert sum(json.loads(page.texts("#data")[0])["histograms"]["peak"]) == 120


@pytest.mark.parametrize(
    ("name", "message"), [("labels.csv", "ends in .html"), ("gone/a.html", "Cannot write to")]
)
def test_a_wrong_output_is_refused_before_any_work(name, message, many, tmp_path):
    with pytest.raises(FacesiftError, match=message):
        facesift("report", many, "--output", tmp_path / name)
