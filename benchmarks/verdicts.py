"""How often the verdict is right or honest: on labelled clips, disguised, and inside long videos.

    python -m benchmarks.verdicts LABELS.csv VIDEOS FOLDER [--write-card]

It needs ffmpeg on the path, and goes on from where it was. Each clip is judged by the threshold
that the real clips of the other half of the groups give.
"""

import argparse
import random
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import facesift
from benchmarks.accuracy import halves, read_labels
from facesift.core.settings import Settings
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.results.verdict import Judge

WATERMARK = ",".join(
    f"drawtext=text='SAMPLE  @watermark  SAMPLE  @watermark':fontsize=h/12:fontcolor=white@0.35"
    f":x={-37 * row}:y=h*{0.15 * (row + 1)}"
    for row in range(5)
)
DISGUISES = {  # a filter and a CRF
    "crf26": ("null", 26),
    "crf35": ("null", 35),
    "half": ("scale=trunc(iw/4)*2:-2", 23),
    "grain": ("noise=c0s=14:c0f=t", 23),
    "text": (WATERMARK, 23),
}
ONE_SIZE = "scale=854:480:force_original_aspect_ratio=decrease,pad=854:480:-1:-1,setsar=1,fps=25"
RECORDINGS, CLIPS_IN_EACH, CLIP_S, INSERT_S = 20, 15, 10, 4


def ffmpeg(target, *words):
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        command = ["ffmpeg", "-v", "error", "-y", *words, draft := target.with_name("draft.mp4")]
        subprocess.run(list(map(str, command)), check=True)
        draft.rename(target)
    return str(target)


def encode(source, folder, seconds, graph, crf):
    codec = "-c:v", "libx264", "-threads", 1, "-preset", "veryfast", "-pix_fmt", "yuv420p"
    words = "-t", seconds, "-i", source, "-an", "-vf", graph, *codec, "-crf", crf
    return ffmpeg(folder / Path(source).name, *words)


def screened(paths, folder):
    summary = facesift.screen(list(paths), folder / "results")
    run = summary.models[0].card.sha256, Settings().id
    rows = facesift.read_results(folder / "results").to_pylist()
    return {row["uri"]: row for row in rows if (row["model_hash"], row["settings_id"]) == run}


def verdict(row, threshold):
    return Judge(lambda _: None, given=threshold).of_row(row)["verdict"]


def threshold_of(clips, rows):
    peaks = [rows[clip["uri"]]["peak_score"] for clip in clips if clip["label"] == "real"]
    return float(np.quantile([peak for peak in peaks if peak is not None], 0.95))


def shares(name, verdicts):
    counts = Counter(verdicts)
    parts = (f"{each} {count / counts.total():.1%}" for each, count in sorted(counts.items()))
    print(f"{name} ({counts.total()}): {', '.join(parts)}", flush=True)
    return {each: count / counts.total() for each, count in counts.items()}


def disguised(reals, fakes, folder):
    clips = fakes[::3] + reals[::4]
    for name, (graph, crf) in DISGUISES.items():
        kept = clips if name == "crf26" else [c for c in fakes[::3] if c["was"] == "suspicious"]
        paths = [encode(clip["uri"], folder / name, 4, graph, crf) for clip in kept]
        rows = screened(paths, folder)
        whose = "real and fake" if name == "crf26" else "fakes that were suspicious"
        pairs = zip(kept, paths, strict=True)
        shares(f"{name}, {whose}", (verdict(rows[p], clip["threshold"]) for clip, p in pairs))


def joined(target, paths):
    target.parent.mkdir(exist_ok=True)
    target.with_suffix(".txt").write_text("".join(f"file '{path}'\n" for path in paths))
    return ffmpeg(
        target, "-f", "concat", "-safe", 0, "-i", target.with_suffix(".txt"), "-c", "copy"
    )


def recordings(reals, fakes, folder, threshold):
    pieces = [encode(clip["uri"], folder / "pieces", CLIP_S, ONE_SIZE, 18) for clip in reals]
    inserts = [encode(clip["uri"], folder / "inserts", INSERT_S, ONE_SIZE, 18) for clip in fakes]
    rows, rng = screened(inserts, folder), random.Random(0)
    inserts = [path for path in inserts if verdict(rows[path], threshold) == "suspicious"]
    found, plain = [], []
    for number, insert in enumerate(rng.sample(inserts, RECORDINGS)):
        parts, at = rng.sample(pieces, CLIPS_IN_EACH), rng.randrange(1, CLIPS_IN_EACH)
        without = joined(folder / f"recordings/{number}-real.mp4", parts)
        forged = joined(folder / f"recordings/{number}.mp4", [*parts[:at], insert, *parts[at:]])
        rows = screened([without, forged], folder)
        middle_s = (rows[forged]["peak_start_s"] + rows[forged]["peak_end_s"]) / 2
        said = verdict(rows[forged], threshold)
        is_elsewhere = said == "suspicious" and not 0 <= middle_s - at * CLIP_S <= INSERT_S
        found.append("suspicious of another stretch" if is_elsewhere else said)
        plain.append(verdict(rows[without], threshold))
    shares("recordings with an insert", found)
    shares("recordings without", plain)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "videos", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--write-card", action="store_true", help="record it in model.json")
    given = parser.parse_args()
    folder = given.folder.resolve()
    clips = [row | {"uri": uri} for uri, row in read_labels(given.labels, given.videos).items()]
    rows = screened((clip["uri"] for clip in clips), folder)
    for own, other in (both := halves(clips)), both[::-1]:
        for clip in own:
            clip["threshold"] = threshold_of(other, rows)
            clip["was"] = verdict(rows[clip["uri"]], clip["threshold"])
    known = [clip for clip in clips if clip["dataset"] in ("ffpp", "lipforcing")]
    reals, fakes = ([c for c in known if c["label"] == label] for label in ("real", "fake"))
    whole = shares("all", (clip["was"] for clip in clips))
    false = shares("real", (clip["was"] for clip in clips if clip["label"] == "real"))
    caught = shares("FF++ and lip-sync fakes", (clip["was"] for clip in fakes))
    other_fakes = [clip for clip in clips if clip["label"] == "fake" and clip not in fakes]
    others = shares("other fakes", (clip["was"] for clip in other_fakes))
    threshold = round(threshold_of(clips, rows), 4)
    print("threshold", threshold)
    if given.write_card:
        bundle = load_bundle(DEFAULT_MODEL)
        said = (
            f"On {len(clips)} labelled clips, {false['suspicious']:.0%} of the real ones were "
            f"called suspicious. Of the FF++ and lip-sync forgeries, {caught['suspicious']:.0%} "
            f"were called suspicious and {caught['no_sign']:.0%} showed no sign; of the others, "
            f"mostly animated portraits, {others['suspicious']:.0%} and {others['no_sign']:.0%}. "
            f"For {whole['cannot_tell']:.0%} of all, it could not tell."
        )
        replace(
            bundle.card,
            accuracy=bundle.card.accuracy | {"verdicts": said},
            real_video_scores=bundle.card.real_video_scores | {"peak_95": threshold},
        ).write(bundle.path)
    disguised(reals, fakes, folder)

    def small(some):
        """Those that lose nothing by being given one size, and are long enough."""
        sizes = [(clip, rows[clip["uri"]]) for clip in some]
        return [clip for clip, row in sizes if row["height"] <= 480 and row["duration_s"] >= CLIP_S]

    recordings(small(reals), small(fakes), folder, threshold)


if __name__ == "__main__":
    main()
