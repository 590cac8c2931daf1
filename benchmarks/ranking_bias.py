"""Whether a ranking favours long or crowded videos, on simulated scores.

Run from the repository's root: python -m benchmarks.ranking_bias
"""

import numpy as np
from scipy.special import expit

from facesift.analysis.scores import peaks, video_score

FRAMES_A_SHOT = 8
RANKINGS = ("highest face", "`score`", "`peak_score`")
KINDS = {
    "real, 600 frames": (600, 1, 0),
    "real, 2 people": (32, 2, 0),
    "real, 8 people": (32, 8, 0),
    "real, 300 frames, 8 people": (300, 8, 0),
    "5 of 600 frames forged": (600, 1, 5),
}


def simulate(rng, frames, people, forged, level=-2.0, spread=1.0):
    """Scores [frames, people]. A forged face is four standard deviations above the real ones."""
    shots = rng.normal(size=(frames // FRAMES_A_SHOT + 1, people)).repeat(FRAMES_A_SHOT, axis=0)
    noise = rng.normal() + rng.normal(size=people) + shots[:frames]
    deviations = (noise + rng.normal(size=(frames, people))) / 2
    deviations[10 : 10 + forged, 0] = rng.normal(4, 0.5, forged)
    return expit(level + spread * deviations)


def rankings(scores):
    frames, tracks = np.indices(scores.shape).reshape(2, -1)
    faces = scores.ravel()
    return faces.max(), video_score(frames, tracks, faces), peaks(tracks, faces)[0].score


def shares_at_the_top(videos, **model):
    """For each kind, by each ranking: the share above 95% of short real videos of one person."""
    rng = np.random.default_rng(0)

    def draw(kind, count):
        return np.array([rankings(simulate(rng, *kind, **model)) for _ in range(count)])

    bar = np.quantile(draw((32, 1, 0), 4 * videos), 0.95, axis=0)
    return {name: (draw(kind, videos) > bar).mean(axis=0) for name, kind in KINDS.items()}


if __name__ == "__main__":
    print(f"| | {' | '.join(RANKINGS)} |\n|---|---|---|---|")
    for name, shares in shares_at_the_top(1000).items():
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |")
