"""`prepare`: a dataset's videos through the screening pipeline's decoder, crop and pool."""

import logging
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Status
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.inference.bundle import screening_crop
from facesift.storage.files import writing_to
from facesift.storage.store import version_of
from facesift_train.data.crops import layout
from facesift_train.data.crops.extraction import Extractor, Row, failed_row
from facesift_train.data.crops.layout import About, Selection
from facesift_train.data.samples import Dataset, Kind, Sample
from facesift_train.files import owning, publish_table, write_record

log = logging.getLogger(__name__)

_COMMIT_EVERY_S = 10
_TRIED_AGAIN = (Status.UNAVAILABLE, Status.TIMEOUT, Status.CRASHED)


def prepare_crops(
    dataset: Dataset, selection: Selection, folder: Path, workers: int, timeout_s: float
) -> int:
    """Returns how many files were read now; the others had been by an earlier run."""
    about = About(
        name=dataset.name,
        credits=dataset.credits,
        terms=dataset.terms,
        crop=_crop_of(dataset, selection),
        selection=selection,
        expected=dataset.expected,
        left_out=dataset.left_out,
    )
    with owning(folder, layout.ABOUT, layout.INDEX):
        _check_same(folder, about)
        write_record(folder / layout.ABOUT, about)
        with writing_to(folder):
            for name in (layout.INDEX, layout.SHARDS):
                (folder / name).mkdir(exist_ok=True)
        listing = pa.Table.from_pylist(list(map(vars, dataset.samples)), layout.SAMPLES_SCHEMA)
        publish_table(listing, folder / layout.SAMPLES)
        done = _done(folder)
        versions = {sample.key: _version(sample) for sample in dataset.samples}
        left = [each for each in dataset.samples if done.get(each.key) != versions[each.key]]
        executor = local_processes(partial(Extractor, folder.absolute(), selection))
        with closing(Pool[Sample, list[Row]](executor, workers, timeout_s)) as pool:
            _extract(pool, left, versions, folder)
        _merge_index(folder)
        write_record(folder / layout.ABOUT, replace(about, finished=True))
    return len(left)


def listed_keys(folder: Path) -> set[str]:
    listing = folder / layout.SAMPLES
    return set(layout.read_table(listing)["key"].to_pylist()) if listing.is_file() else set()


def _done(folder: Path) -> dict[str, str]:
    """The version of each file that has a final status, and whose crops are still there."""
    index = layout.read_index(folder)
    crops = index["crops"].combine_chunks()
    ends = np.zeros(len(crops), np.int64)
    last_bytes = pc.add(crops.flatten().field("offset"), crops.flatten().field("length"))
    np.maximum.at(ends, pc.list_parent_indices(crops).to_numpy(), last_bytes.to_numpy())
    sizes = {shard.name: shard.stat().st_size for shard in (folder / layout.SHARDS).iterdir()}
    rows = index.select(["key", "version", "status", "shard"]).to_pylist()
    again = {
        row["key"]
        for row, end in zip(rows, ends, strict=True)
        if row["status"] in _TRIED_AGAIN or end > sizes.get(row["shard"], 0)
    }
    return {row["key"]: row["version"] for row in rows if row["key"] not in again}


def _crop_of(dataset: Dataset, selection: Selection) -> dict[str, object]:
    kinds = {sample.kind for sample in dataset.samples}
    if not selection.find_faces and kinds != {Kind.STILL}:
        raise FacesiftError("--no-faces is for stills alone, and this dataset has videos.")
    if selection.bursts and kinds != {Kind.VIDEO}:
        raise FacesiftError("--bursts is for videos alone; prepare the stills without it.")
    if Kind.ARCHIVE in kinds:
        return dict(layout.WILDDEEPFAKE_CROP)
    return screening_crop() if selection.find_faces else dict(layout.WHOLE_STILL)


def _check_same(folder: Path, about: About) -> None:
    if (folder / layout.ABOUT).exists():
        before = layout.read_about(folder)
        if any(getattr(before, f) != getattr(about, f) for f in ("name", "selection", "crop")):
            raise FacesiftError(
                f"{folder} holds {before.name} with {before.selection}; "
                "repeat those options, or choose another --output."
            )


def _version(sample: Sample) -> str:
    return "+".join(version_of(path) for path in (sample.path, sample.mask) if path)


def _extract(
    pool: Pool[Sample, list[Row]], samples: list[Sample], versions: dict[str, str], folder: Path
) -> None:
    rows, retried, finished, committed = list[Row](), set[str](), 0, time.monotonic()
    try:
        for sample, outcome in pool.run(samples):
            if isinstance(outcome, Failure) and sample.key not in retried:
                retried.add(sample.key)
                pool.submit(sample)
                continue
            if isinstance(outcome, Failure):
                outcome = [failed_row(sample, outcome.cause.status, outcome.detail)]
            rows += [row | {"key": sample.key, "version": versions[sample.key]} for row in outcome]
            finished += 1
            if time.monotonic() - committed >= _COMMIT_EVERY_S:
                _add_part(folder, pa.Table.from_pylist(rows, layout.INDEX_SCHEMA))
                rows, committed = [], time.monotonic()
                log.info("read %d of %d files", finished, len(samples))
    finally:
        _add_part(folder, pa.Table.from_pylist(rows, layout.INDEX_SCHEMA))


def _add_part(folder: Path, table: pa.Table) -> None:
    if table.num_rows:
        number = max((int(part.stem) for part in layout.index_parts(folder)), default=0) + 1
        publish_table(table, folder / layout.INDEX / f"{number:08}.parquet")


def _merge_index(folder: Path) -> None:
    """The merged part is the latest, so it overrides the others even if a kill leaves them."""
    parts = layout.index_parts(folder)
    if len(parts) > 1:
        _add_part(folder, layout.read_index(folder))
        for part in parts:
            part.unlink()
