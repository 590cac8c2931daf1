import json
import shutil
import unicodedata
from pathlib import Path

import pytest

from facesift import FacesiftError, read_results, screen
from facesift.evaluation import matching
from facesift.evaluation.labels import Drawn, read_labels
from facesift.evaluation.matching import Reason, match_labels
from facesift.inference.bundle import load_bundle
from facesift.storage.store import open_store
from tests.support.commands import run
from tests.support.outputs import current_rows, facesift, write_copies, write_labels, write_scores

REALS = {f"/in/r{n}.mp4": (n / 1000, n / 2000) for n in range(1, 301)}
FAKES = {"/in/f1.mp4": (0.9, 0.9), "/in/f2.mp4": (0.301, 0.1), "/in/f3.mp4": (0.3, 0.8)}
LABELS = [(uri, "real") for uri in REALS] + [(uri, "fake") for uri in FAKES]


@pytest.fixture
def dest(tmp_path):
    return write_scores(tmp_path / "out", REALS | FAKES | {"/in/none.mp4": None})


def calibrate(dest, rows, *options, header="path,label"):
    labels = write_labels(dest.parent / "labels.csv", rows, header)
    by = [] if "--by" in options else ["--by", "score"]
    return facesift("calibrate", dest, "--labels", labels, *by, *options)


def flagged(dest, *options):
    rows = json.loads(facesift("results", dest, "--format", "json", *options))
    return {row["uri"]: row["flagged"] for row in rows if row["flagged"] is not False}


def test_a_threshold_flags_what_is_above_it_and_never_clears_the_unscored(dest):
    assert set(flagged(dest).values()) == {None}
    printed = calibrate(dest, [*LABELS, ("none.mp4", "fake")], "--fpr", "0.01")
    assert "score above 0.3\n" in printed
    assert "66.7% of fakes (95% interval 9.4% to 99.2%; 2 of 3" in printed
    assert "unscored videos: 1 (1 fake" in printed
    assert flagged(dest) == {"/in/f1.mp4": True, "/in/f2.mp4": True, "/in/none.mp4": None}
    assert facesift("results", dest).count("FLAGGED") == 2


def test_a_threshold_is_on_the_peak_by_default_and_decides_the_verdicts(dest):
    labels = write_labels(dest.parent / "labels.csv", LABELS)
    assert "peak above 0.15\n" in facesift("calibrate", dest, "--labels", labels)
    rows = json.loads(facesift("results", dest, "--format", "json", "--verdict", "suspicious"))
    assert [row["uri"] for row in rows] == ["/in/f1.mp4", "/in/f3.mp4"]
    assert {row["threshold_from"] for row in rows} == {"calibration"}


def without_checksum(dest):
    """Its one calibration, named as in an output of format 2."""
    (stored,) = (dest / "calibrations").iterdir()
    return stored.rename(stored.with_name(f"{stored.name.partition('.')[0]}.json"))


def test_the_latest_calibration_is_in_force_even_if_the_clock_went_back(dest):
    calibrate(dest, LABELS)
    stored = without_checksum(dest)
    future = {"stored_at": "2200-01-01T00:00:00.000000+00:00"}
    stored.write_text(json.dumps(json.loads(stored.read_text()) | future))
    calibrate(dest, LABELS, "--by", "peak")
    assert list(flagged(dest, "--flagged")) == ["/in/f1.mp4", "/in/f3.mp4"]


def test_too_few_reals_say_how_many_more_and_what_they_do_allow(dest):
    with pytest.raises(FacesiftError, match=r"give 100; label 199 more, or settle") as refusal:
        calibrate(dest, LABELS[:100])
    assert not (dest / "calibrations").exists()
    offered = str(refusal.value).removesuffix(".").split()[-1]
    assert "Detection:    unknown" in calibrate(dest, LABELS[:100], "--fpr", offered)


def test_labels_drawn_by_rank_do_not_count_unless_also_drawn_at_random(dest):
    rows = [(uri, "real", "random") for uri in REALS]
    rows += [("r1.mp4", "real", "rank"), ("f1.mp4", "real", "Rank")]
    printed = calibrate(dest, rows, header="uri,label,drawn")
    assert "biased sample: 1\n" in printed
    assert "score above 0.3\n" in printed
    assert "0 of 300" in printed


def sampled(numbers, name="0000000a", label="real", drawn="random"):
    return [(f"r{n}.mp4", label, drawn, f"{n} of {name}") for n in numbers]


@pytest.mark.parametrize(
    ("rows", "reals"),
    [
        (sampled([3, 1, 2, 5, 6]), 3),
        (sampled([1, 2, 4]) + sampled([3], drawn="rank"), 2),
        (sampled([1, 2, 4]) + sampled([3], label=""), 2),
        (sampled([1, 2, 4]) + sampled([3, 5], label="", drawn="unjudged"), 3),
        (sampled([1, 2, 4]) + sampled([3], name="0000000b"), 2),
    ],
)
def test_only_the_unbroken_start_of_each_sample_counts(rows, reals, dest):
    printed = calibrate(dest, rows, "--fpr", 0.8, header="uri,label,drawn,sample")
    assert f" of {reals} were flagged" in printed


def test_a_sampled_video_that_has_changed_counts_against_the_bound(dest):
    rows = [(uri, "real", "1-1") for uri in REALS] + [("f1.mp4", "real", "1-0")]
    assert "score above 0.9\n" in calibrate(dest, rows, header="uri,label,version")


def test_a_group_of_reals_counts_once_by_its_highest(dest):
    rows = [(uri, "real", f"source {n % 30}") for n, uri in enumerate(REALS)]
    with pytest.raises(FacesiftError, match=r"give 30 \(a group counts once\); label 269 more"):
        calibrate(dest, rows, header="path,label,group")
    assert "score above 0.3\n" in calibrate(dest, rows, "--fpr", "0.1", header="path,label,group")


def test_one_large_group_cannot_take_the_false_alarms_past_the_bound(dest):
    rows = [(uri, "real", "studio" if n >= 200 else "") for n, uri in enumerate(REALS)]
    printed = calibrate(dest, rows, "--fpr", "0.05", header="path,label,group")
    assert "(8 of 300 were flagged)" in printed  # P(Binomial(300, 0.05) <= 8) is 0.034


def test_copies_of_one_video_count_once(dest):
    copies = {f"/copy/{n}.mp4": (0.001, "same") for n in range(30)}
    fakes = {"/in/f1.mp4": (0.9, "f1"), "/in/f2.mp4": (0.301, "f2")}
    others = {"/copy/fake.mp4": (0.9, "f1"), "/copy/other.mp4": (0.301, "f2")}
    write_copies(dest, copies | fakes | others | {"/larger/a.mp4": (0.001, "a")})
    with pytest.raises(FacesiftError, match="labels give 2; label 27 more"):
        calibrate(dest, [(uri, "real") for uri in [*copies, "/larger/a.mp4"]], "--fpr", 0.1)
    printed = calibrate(dest, [*LABELS, ("fake.mp4", "fake"), ("other.mp4", "real")])
    assert "counts already: 1\n  line 302: /in/f1.mp4\n" in printed
    assert "real and fake: 2\n  line 303: /in/f2.mp4\n  line 306: other.mp4\n" in printed
    assert "score above 0.301\n" in printed  # the video in conflict may be real
    assert "1 of 2 were flagged" in printed


def test_a_name_is_ambiguous_even_if_its_twin_was_screened_with_other_settings(dest):
    write_scores(dest, {"/other/f1.mp4": 0.1, "/other/new.mp4": 0.1}, model="another", frames=8)
    rows = [*LABELS[:300], ("f1.mp4", "real"), ("new.mp4", "real")]
    printed = calibrate(dest, rows, "--model", "m")
    assert "more of the path: 1\n  line 302: f1.mp4\n" in printed
    assert "another model or other settings: 1\n" in printed
    assert "0 of 300" in printed


def test_a_list_of_flagged_videos_counts_those_that_were_not_checked(dest):
    calibrate(dest, LABELS)
    assert "not listed here: 1." in facesift("results", dest, "--flagged")
    assert "not listed here" not in facesift("results", dest)


def test_unmatched_and_conflicting_labels_are_listed(dest):
    printed = calibrate(dest, [*LABELS, ("typo.mp4", 0), ("f1.mp4", 0)])
    assert "no video: 1\n  line 305: typo.mp4\n" in printed
    assert "real and fake: 2\n  line 302: /in/f1.mp4\n  line 306: f1.mp4\n" in printed
    assert "score above 0.9\n" in printed
    assert "0 of 300 were flagged, and 0 of 1 that were unseen, changed or disputed" in printed


def test_a_calibration_belongs_to_its_weights_and_settings(dest, tmp_path, capsys):
    write_scores(dest, FAKES, frames=8)
    assert "Not calibrated" in calibrate(dest, LABELS)
    write_scores(dest, {"/in/later.mp4": 0.7})
    write_scores(dest, {"/in/retrained.mp4": 0.7}, weights="other")
    assert flagged(dest)["/in/later.mp4"] is True
    assert flagged(dest)["/in/retrained.mp4"] is None
    assert len(flagged(dest, "--flagged")) == 3
    assert "No threshold flags or clears the videos of m" in capsys.readouterr().err
    with pytest.raises(FacesiftError, match="No threshold"):
        flagged(dest, "--flagged", "--model", b"other".hex())

    alike = write_scores(tmp_path / "alike", {"/new/a.mp4": 0.31, "/new/b.mp4": 0.29})
    assert "1 of 2 scored videos are flagged" in facesift("calibrate", alike, "--from", dest)
    assert flagged(alike) == {"/new/a.mp4": True}
    for name, other in (("weights", {"weights": "other"}), ("frames", {"frames": 4})):
        unlike = write_scores(tmp_path / name, {"/new/a.mp4": 0.9}, **other)
        with pytest.raises(FacesiftError, match="only for its own model and settings"):
            facesift("calibrate", unlike, "--from", dest)


@pytest.mark.parametrize("make", [lambda _: None, Path.mkdir, lambda new: write_scores(new, {})])
def test_an_output_takes_a_threshold_before_its_first_video(make, dest, tmp_path):
    calibrate(dest, LABELS)
    make(new := tmp_path / "new")
    assert "has no videos yet" in facesift("calibrate", new, "--from", dest)
    assert flagged(new) == {}
    write_scores(new, {"/new/a.mp4": 0.31, "/new/b.mp4": 0.29})
    assert flagged(new) == {"/new/a.mp4": True}
    with pytest.raises(FacesiftError, match="No results in"):
        facesift("calibrate", tmp_path, "--from", dest)


def test_an_output_that_took_a_threshold_begins_with_its_settings(brightness, clip, tmp_path):
    dest = write_scores(
        tmp_path / "out", REALS, sha256=load_bundle(brightness).card.sha256, frames=2
    )
    calibrate(dest, LABELS)
    printed = facesift("calibrate", new := tmp_path / "new", "--from", dest)
    with pytest.raises(FacesiftError, match="nothing would be flagged; use --frames 2 --sampling"):
        screen(clip, new, model=brightness, workers=1)
    options = printed.partition("Screen with:")[2].splitlines()[0].split()
    assert run("screen", clip, "-o", new, "--model", brightness, *options).returncode == 0
    assert read_results(new)["flagged"].to_pylist() == [True]


def test_a_threshold_that_no_new_video_could_have_is_not_taken(tmp_path):
    dest = shutil.copytree(Path(__file__).parents[1] / "results/format-2", tmp_path / "out")
    calibrate(dest, [(uri, "real") for uri in read_results(dest)["uri"].to_pylist()], "--fpr", 0.96)
    with pytest.raises(FacesiftError, match="another release"):
        facesift("calibrate", tmp_path / "new", "--from", dest)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("labels", ["labels.csv", "the review pages' sample"])
def test_format_1_still_flags_but_its_pages_sample_supports_no_claim(labels, dest, tmp_path):
    calibrate(dest, LABELS)
    fields = json.loads((stored := without_checksum(dest)).read_text())
    older = dict(list(fields.items())[: list(fields).index("calibrated_on") + 1])
    older |= {"labels": labels, "stored_at": "2026-03-01T09:30:00+00:00", "format_version": 1}
    stored.write_text(json.dumps(older))
    assert list(flagged(dest, "--flagged")) == ["/in/f1.mp4", "/in/f2.mp4"]
    printed = facesift("calibrate", tmp_path / "new", "--from", dest)
    assert ("at most 1%" in printed) == (labels == "labels.csv") != ("out of date" in printed)
    assert "on 2026-03-01 09:30 UTC" in facesift("results", dest)


def test_python_sees_the_flags_too(dest):
    assert set(read_results(dest)["flagged"].to_pylist()) == {None}
    calibrate(dest, LABELS)
    flags = read_results(dest).sort_by([("score", "descending")])["flagged"].to_pylist()
    assert flags == [True] * 2 + [False] * 301 + [None]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 3}, "newer facesift"), ({"threshold": "high"}, "not a calibration")],
)
def test_a_calibration_that_cannot_be_read_is_named(change, message, dest):
    calibrate(dest, LABELS)
    stored = without_checksum(dest)
    stored.write_text(json.dumps(json.loads(stored.read_text()) | change))
    with pytest.raises(FacesiftError, match=f"{stored.name}.*{message}"):
        flagged(dest)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "either --labels"),
        ("--labels gone.csv", "Cannot read gone.csv"),
        ("--labels x --fpr 1", "such as 0.01 for 1%"),
        ("--labels x --fpr nan", "such as 0.01 for 1%"),
        ("--labels x --model typo", r"choose from: m \(6d00"),
        ("--from gone", "has no calibration"),
        ("--from gone --fpr 0.1", "leave out --fpr"),
    ],
)
def test_a_mistake_names_its_remedy(words, message, dest):
    with pytest.raises(FacesiftError, match=message):
        facesift("calibrate", dest, *words.split())


URIS = ["/a/x.mp4", "/b/x.mp4", "/a/Y.mp4", "/a/y.mp4", "/a/é.mp4", "s3://b/k 1.mp4", "/a/=1.mp4"]


def match(tmp_path, name, version="", uris=URIS):
    rows = current_rows(open_store(write_scores(tmp_path, dict.fromkeys(uris, 0.5), version="5-1")))
    labels = write_labels(tmp_path / "l.csv", [(name, "real", version)], "path,label,version")
    matched = match_labels(labels, rows, set(uris))
    return (rows["uri"].take(matched.places).to_pylist() or list(matched.left_out))[0]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("/b/x.mp4", "/b/x.mp4"),
        ("b/x.mp4", "/b/x.mp4"),
        (".\\b\\x.mp4", "/b/x.mp4"),
        ("file:///a/%C3%A9.mp4", "/a/é.mp4"),
        ("Y.mp4", "/a/Y.mp4"),
        ("K 1.MP4", "s3://b/k 1.mp4"),
        ("k\u00a01.mp4", "s3://b/k 1.mp4"),
        ("k 1", "s3://b/k 1.mp4"),
        (unicodedata.normalize("NFD", "é.mp4"), "/a/é.mp4"),
        ("'=1.mp4", "/a/=1.mp4"),
        ("x.mp4", Reason.AMBIGUOUS),
        ("y.MP4", Reason.AMBIGUOUS),
        ("1.mp4", Reason.UNMATCHED),
        ("/c/é.mp4", Reason.UNMATCHED),
    ],
)
def test_which_video_a_name_means(name, meant, tmp_path):
    assert match(tmp_path, name) == meant


def test_a_label_may_go_through_a_link_but_not_to_another_version(tmp_path):
    (tmp_path / "link").symlink_to("archive")
    uri = str(tmp_path.resolve() / "archive/x.mp4")
    assert match(tmp_path, "link/x.mp4", uris=[uri]) == uri
    for version in ("5-1", "draft 2", "2026-03", "2026-03-01"):
        assert match(tmp_path, "/a/x.mp4", version) == "/a/x.mp4"
    for version in ("5-2", "2026-1767225600000000000", "2026-03ab-2"):
        assert match(tmp_path, "/a/x.mp4", version) == Reason.CHANGED


def test_a_name_that_every_label_has_is_looked_up_once(dest, monkeypatch):
    asked, find = [], matching._Finder.find
    monkeypatch.setattr(matching._Finder, "find", lambda *both: asked.append(both) or find(*both))
    calibrate(dest, LABELS + [("video.mp4", "real")] * 50)
    assert len(asked) == len(LABELS) + 1


def test_a_joined_labels_file_keeps_each_parts_columns(tmp_path):
    (tmp_path / "l.csv").write_text("path,label\na.mp4,real\nuri,label,drawn\nb.mp4,real,rank\n")
    assert read_labels(tmp_path / "l.csv")[1].drawn is Drawn.RANK
