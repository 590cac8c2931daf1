"""Fitting a head to labelled videos, and scoring each by a head that never saw its group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit

from facesift.core.records import Floats, Indices
from facesift.evaluation.learning.heads import Head
from facesift.evaluation.learning.stored_faces import StoredFaces

FOLDS = 10
# These are fixed, so that nothing is chosen on the labels that then measure it.
# The spread of the change in a track's log-odds before any label, from each kind of evidence.
_APPEARANCE_SPREAD, _MOTION_SPREAD = 5.0, 5.0
_VARIANCE_FLOOR = 0.3  # of the mean variance; it keeps whitening from magnifying noise


@dataclass(frozen=True)
class Prior:
    """What is known with no label."""

    head: Head
    # The changes to its weights that are each as likely as the others. Whitening makes it costly
    # to lean on how all faces differ: by person, pose and light.
    basis: Floats  # [D, K]

    @classmethod
    def of(cls, head: Head, archive: Sequence[StoredFaces]) -> "Prior":
        embeddings, shares = _tracks_of(archive)
        appearance, motion = np.split(embeddings, [head.motion.start], axis=1)
        of_motion = np.zeros((head.motion_size, 0))
        if (moves := motion.any(axis=1)).any():
            own, own_shares = motion[moves, :-1], shares[moves]
            white = _MOTION_SPREAD * _whitening(own, own_shares)
            # Its closing 1 centres it, so that a track with no burst is like the usual one.
            of_motion = np.vstack([white, -np.average(own, axis=0, weights=own_shares) @ white])
        return cls(head, block_diag(_APPEARANCE_SPREAD * _whitening(appearance, shares), of_motion))


def _whitening(embeddings: Floats, shares: Floats) -> Floats:
    """It leaves them with a total variance of 1."""
    covariance = np.atleast_2d(np.cov(embeddings.T, aweights=shares, bias=True))
    variances, axes = np.linalg.eigh(covariance)
    floored = variances + (_VARIANCE_FLOOR * variances.mean() or 1)
    whitening: Floats = axes / np.sqrt(floored * ((variances / floored).sum() or 1))
    return whitening


class Examples:
    def __init__(
        self,
        videos: Sequence[StoredFaces],
        is_fake: NDArray[np.bool_],
        groups: Indices,
        prior: Prior,
    ) -> None:
        self._videos, self._is_fake, self._groups, self._old = videos, is_fake, groups, prior.head
        self._owners = np.repeat(np.arange(len(videos)), [len(v.embeddings) for v in videos])
        embeddings, shares = _tracks_of(videos)
        self._centre = np.average(embeddings, axis=0, weights=shares)
        centred = embeddings - self._centre
        self._features, self._basis = centred @ prior.basis, prior.basis
        self._offsets = centred @ prior.head.weights + np.log(shares)

    def fit(self, chosen: NDArray[np.bool_]) -> Head:
        """Ridge logistic regression of a correction to the old head, with the classes balanced."""
        is_fake, tracks = self._is_fake[chosen], chosen[self._owners]
        features, offsets = self._features[tracks], self._offsets[tracks]
        _, starts, owners = np.unique(self._owners[tracks], return_index=True, return_inverse=True)
        # Videos of one group are alike, so all together weigh only as much as there are groups.
        evidence = len(np.unique(self._groups[chosen]))
        counts_as = evidence / (2 * np.bincount(is_fake)[is_fake.astype(int)])

        def loss_and_gradient(fitted: Floats) -> tuple[float, Floats]:
            change, intercept = fitted[:-1], fitted[-1]
            of_tracks = offsets + features @ change + intercept
            # A soft maximum: one track can answer for a fake label, and a real one binds them all.
            of_videos = np.logaddexp.reduceat(of_tracks, starts)
            loss = counts_as @ np.logaddexp(0, np.where(is_fake, -of_videos, of_videos))
            errors = counts_as * (expit(of_videos) - is_fake)
            blame = errors[owners] * np.exp(of_tracks - of_videos[owners])
            return loss + change @ change / 2, np.append(blame @ features + change, blame.sum())

        start = np.zeros(features.shape[1] + 1)
        fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x
        # The intercept tells only how the labels were drawn, so scores keep their old level.
        change = self._basis @ fitted[:-1]
        old = self._old
        return Head(old.weights + change, old.bias - float(self._centre @ change), old.motion_size)

    def held_out_scores(self) -> Floats:
        folds = deal_folds(self._is_fake, self._groups)
        heads = {fold: self.fit(folds != fold) for fold in np.unique(folds)}
        return np.array(
            [score_with(heads[fold], v) for fold, v in zip(folds, self._videos, strict=True)]
        )


def score_with(head: Head, video: StoredFaces) -> float:
    return video.video_score(video.face_scores(head))


def deal_folds(is_fake: NDArray[np.bool_], groups: Indices) -> Indices:
    """Whole groups, in turn and in order of their share of fakes, so that folds are alike."""
    members = np.unique(groups, return_inverse=True)[1]
    fake_shares = np.bincount(members, is_fake) / np.bincount(members)
    lots = np.random.default_rng(0).random(len(fake_shares))
    turns: Indices = np.argsort(np.lexsort((lots, fake_shares)))
    return turns[members] % FOLDS


def _tracks_of(videos: Sequence[StoredFaces]) -> tuple[Floats, Floats]:
    """Their embeddings, and each one's share of its video's faces."""
    shares = np.concatenate([video.faces_per_track / len(video.tracks) for video in videos])
    return np.concatenate([video.embeddings for video in videos], dtype=float), shares
