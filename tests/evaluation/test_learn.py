"""`facesift learn`: what it fits, when it writes, and what it writes."""

from itertools import repeat
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from facesift import read_results
from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.evaluation.labels import read_labels
from facesift.evaluation.learning.fitting import Examples, Prior, deal_folds
from facesift.evaluation.learning.heads import Head, HeadLayers
from facesift.evaluation.learning.learn import gather, learn, read_examples
from facesift.evaluation.learning.stored_faces import StoredFaces
from facesift.hosting.conversion import write_half_bundle
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, MOTION
from facesift.results.queries import open_results
from tests.support.bundles import write_embedding_bundle
from tests.support.commands import run
from tests.support.learning import SEEN, Archive, result_of, write_headed_bundle
from tests.support.outputs import commit, facesift, write_labels, write_scores


@pytest.fixture
def base(tmp_path):
    return write_headed_bundle(
        tmp_path / "base",
        terms="CC BY 4.0",
        accuracy={"summary": "stale", "datasets": {}},
        real_scores={"quantiles": {"0.9": 0.5}},
        training={"videos": "0000abcd"},
    )


def lesson_of(archive, labels=None, model=None):
    labels = read_labels(labels or archive.labels())
    return gather(open_results(archive.dest), labels, model=str(model or archive.model))


def learn_words(archive, labels):
    options = "--labels", labels, "--model", archive.model, "--output", archive.folder / "ours"
    return "learn", archive.dest, *options


def test_the_fit_is_balanced_ridge_logistic_regression():
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(80, 6)) + 3
    is_fake = embeddings[:, 0] + rng.normal(size=80) > 4
    videos = [
        StoredFaces(np.zeros(1), np.zeros(1, int), np.zeros(1), e[None], np.zeros(1, bool))
        for e in embeddings
    ]
    prior = Prior(Head(np.zeros(6), 0), 2 * np.eye(6))
    head = Examples(videos, is_fake, np.arange(80), prior).fit(np.ones(80, bool))
    oracle = LogisticRegression(C=4, class_weight="balanced")
    oracle.set_params(tol=1e-8).fit(embeddings, is_fake)
    np.testing.assert_allclose(head.weights, oracle.coef_[0], atol=2e-3)


def test_folds_keep_groups_whole_and_spread_the_rare_class():
    groups = np.arange(300) // 3 * 7
    is_fake = groups < 70
    folds = deal_folds(is_fake, groups)
    assert len(set(zip(groups, folds, strict=True))) == 100
    assert np.bincount(folds[is_fake]).tolist() == [3] * 10


def test_it_learns_what_the_model_is_blind_to_and_says_from_what(tmp_path, base):
    archive = Archive(tmp_path, base)
    outcome = learn(lesson_of(archive), tmp_path / "ours")
    scores = read_results(archive.dest).sort_by("uri")["score"]
    assert outcome.measured.before.value == pytest.approx(roc_auc_score(archive.is_fake, scores))
    assert outcome.measured.after.value > 0.95
    card, old = load_bundle(tmp_path / "ours").card, load_bundle(base).card
    assert (card.name, card.terms, card.real_scores) == ("ours", old.terms, None)
    assert card.trained_on[0] == old.trained_on[0]
    assert "30 real and 30 fake" in card.trained_on[1]
    assert card.training["learned"]["bases"] == [old.sha256]
    assert len(card.training["videos"].split()) == 61
    assert not any(word in card.as_json() for word in ("secret", "stale", str(tmp_path)))


def test_a_fake_label_is_laid_to_the_forged_person_alone(tmp_path, base):
    archive = Archive(tmp_path, base, 120, people=4, tell=5)
    head = HeadLayers(learn(lesson_of(archive), tmp_path / "ours").bundle).head
    log_odds = head.log_odds(archive.tracks.mean(axis=2))
    assert (log_odds[archive.is_fake].argmax(axis=1) == 3).mean() > 0.95


def test_shuffled_labels_seldom_write_and_show_no_gain(tmp_path, base):
    archive, rng = Archive(tmp_path, base, 40), np.random.default_rng(0)
    labels = (archive.labels(rng.permutation(archive.is_fake)) for _ in range(20))
    outcomes = [learn(lesson_of(archive, it), tmp_path / f"try-{n}") for n, it in enumerate(labels)]
    assert sum(outcome.measured.is_shown for outcome in outcomes) <= 1
    assert len(list(tmp_path.glob("try-*"))) <= 7


def test_a_likely_gain_is_written_shrunk_and_called_likely(tmp_path, base):
    archive = Archive(tmp_path, base, 24, tell=1.5)
    printed = facesift(*learn_words(archive, archive.labels()))
    assert "likely, but not shown" in printed
    bundle, lesson = load_bundle(tmp_path / "ours"), lesson_of(archive)
    assert "likely, but not shown" in bundle.card.accuracy_summary
    share = bundle.card.training["learned"]["share_kept"]
    assert 0.3 < share < 0.95
    videos, prior = read_examples(lesson, HeadLayers(lesson.base).head)
    labels = lesson.matched.is_fake
    whole = Examples(videos, labels, lesson.matched.groups, prior).fit(np.ones_like(labels))
    kept = HeadLayers(bundle).head.weights - SEEN
    np.testing.assert_allclose(kept, share * (whole.weights - SEEN), atol=2e-3)


def test_a_card_takes_no_figure_from_a_handful_of_labels(tmp_path, base):
    card = learn(lesson_of(Archive(tmp_path, base, 10, tell=9)), tmp_path / "ours").bundle.card
    assert card.accuracy_summary.startswith("not measured")
    assert "auc" not in card.accuracy


def test_knowing_a_group_again_is_no_gain(tmp_path):
    """With sifter's head, whose many dimensions can tell any person from any other."""
    sifter, rng = load_bundle("sifter"), np.random.default_rng(0)
    head, people = HeadLayers(sifter).head, np.arange(120) // 4
    size = (1, 4, len(head.weights))
    tracks = rng.normal(size=(30, *size))[people] + rng.normal(size=(120, *size)) / 9
    results = [result_of(each, head.weights, head.bias) for each in tracks]
    commit(tmp_path, sifter.card, [(Video(f"/{n}.mp4", "1-1"), r) for n, r in enumerate(results)])
    rows = [(f"{n}.mp4", person % 2, person) for n, person in enumerate(people)]

    def outcome(third_column):
        labels = write_labels(tmp_path / "labels.csv", rows, f"path,label,{third_column}")
        return learn(gather(open_results(tmp_path), read_labels(labels)), tmp_path / third_column)

    assert not outcome("group").measured.is_shown
    assert outcome("ignored").measured.is_shown


def test_only_the_heads_of_the_default_model_change(tmp_path):
    sifter, rng = load_bundle("sifter"), np.random.default_rng(0)
    old = HeadLayers(sifter).head
    new = Head(rng.normal(size=len(old.weights)) / 20, 0.5, old.motion_size)
    weights = HeadLayers(sifter).replaced_by(new)
    inputs = {
        FACES: rng.integers(256, size=(2, *FACES.shape), dtype=np.uint8),
        MOTION: rng.standard_normal((2, *MOTION.shape), np.float32),
    }
    face, burst = (InProcessScorer(sifter, it, weights=weights).assess(inputs[it]) for it in inputs)
    joined = np.column_stack([face.embeddings, burst.embeddings, np.ones(2)])
    both = logit(face.scores) + logit(burst.scores)
    np.testing.assert_allclose(both, new.log_odds(joined), atol=1e-3)
    for taken, graph in sifter.read_weights().items():
        before, after = (onnx.load_from_string(each).graph for each in (graph, weights[taken]))
        assert before.node == after.node
        pairs = zip(before.initializer, after.initializer, strict=True)
        assert {a.name for a, b in pairs if a != b} == {"model.head.weight", "model.head.bias"}


def test_it_learns_on_from_its_own_results_and_from_half_precision(tmp_path, base):
    crops = np.full((1, 384, 384, 3), (10, 200, 90), np.uint8)
    write_half_bundle(load_bundle(base), half := tmp_path / "half", crops, 0.01)
    archive = Archive(tmp_path, half, tell=1.5)
    facesift(*learn_words(archive, archive.labels()))
    more = Archive(tmp_path, half, 200, tell=-6, first=100)
    facesift("rerank", archive.dest, "--model", tmp_path / "ours")
    both = [*read_labels(archive.labels()), *read_labels(more.labels())]
    lesson = gather(open_results(archive.dest), both, model=str(tmp_path / "ours"))
    assert (lesson.counts.reals, lesson.counts.fakes) == (100, 100)  # not those it has learned
    again = learn(lesson, tmp_path / "again").bundle
    assert len(again.card.training["learned"]["bases"]) == 2
    scores, embeddings = InProcessScorer(again).assess(crops)
    np.testing.assert_allclose(
        scores, expit(HeadLayers(again).head.log_odds(embeddings)), atol=0.01
    )


def test_labels_drawn_by_rank_teach_but_never_calibrate_what_they_taught(tmp_path, base):
    archive = Archive(tmp_path, base)
    printed = facesift(*learn_words(archive, archive.labels(drawn=repeat("rank"))))
    assert "60 labels were not drawn at random" in printed
    with pytest.raises(FacesiftError, match="the labels give 0"):
        facesift("calibrate", archive.dest, "--labels", archive.labels(), "--model", "ours")


def test_no_gain_has_its_own_exit_code(tmp_path, base):
    archive = Archive(tmp_path, base, tell=0, first=200)
    finished = run(*learn_words(archive, archive.labels()))
    assert (finished.returncode, finished.stderr) == (3, "")
    assert "Nothing was written" in finished.stdout
    assert not (tmp_path / "ours").exists()


@pytest.mark.parametrize(
    ("is_fake", "groups", "more"),
    [
        ([], range(60), "4 more real and 4 more fake"),
        ([0] * 60, range(60), "label 4 more fake"),
        ([0, 1, 1, 1, 1], range(60), "label 3 more real"),
        ([0, 1] * 30, [0] * 30 + [1] * 30, "2 more real and 2 more fake"),
    ],
)
def test_it_says_how_many_more_labels_it_needs(tmp_path, base, is_fake, groups, more):
    archive = Archive(tmp_path, base)
    lesson = lesson_of(archive, archive.labels(is_fake, group=groups))
    assert not lesson.counts.are_enough
    with pytest.raises(FacesiftError, match=more):
        learn(lesson, tmp_path / "ours")


def test_what_cannot_be_learned_from_is_refused(tmp_path, base):
    archive, output = Archive(tmp_path, base), tmp_path / "new"
    plain = write_scores(tmp_path / "plain", {"/a.mp4": 0.5})
    old = Path(__file__).parents[1] / "results" / "format-2"
    for dest, folder, complaint in [
        (plain, output, "no embeddings"),
        (old, output, "no embeddings"),
        (archive.dest, output, "give that bundle's folder as --model"),
        (archive.dest, base, "already exists"),
        (archive.dest, base / "model.json", "already exists"),
        (archive.dest, "s3://bucket/model", "on this machine"),
    ]:
        with pytest.raises(FacesiftError, match=complaint):
            facesift("learn", dest, "--labels", archive.labels(), "--output", folder)
    assert not output.exists()


def test_a_head_that_does_not_explain_the_scores_is_refused(tmp_path):
    with pytest.raises(FacesiftError, match="one Gemm"):
        HeadLayers(load_bundle(write_embedding_bundle(tmp_path / "no-head")))
    odd = write_headed_bundle(tmp_path / "odd", "flipped = Neg (logits) score = Sigmoid (flipped)")
    archive = Archive(tmp_path, odd)
    results = [result_of(tracks, -SEEN) for tracks in archive.tracks]
    videos = [Video(uri, "1-1") for uri in archive.uris]
    commit(archive.dest, load_bundle(odd).card, zip(videos, results, strict=True))
    with pytest.raises(FacesiftError, match="one Gemm"):
        learn(lesson_of(archive), tmp_path / "ours")
