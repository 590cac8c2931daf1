"""Answers about single files, with no output folder."""

import io
import os
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields
from functools import partial
from typing import IO, Any, Self

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Reason, Result, Task, Verdict, Video
from facesift.core.retry import DEFAULT_RETRY_S
from facesift.core.settings import DEFAULT_SAMPLING, DEFAULT_TIMEOUT_S
from facesift.inference.bundle import DEFAULT_MODEL, Card
from facesift.jobs.dispatcher import Dispatcher
from facesift.jobs.options import JobOptions, PathLike
from facesift.jobs.triage import Caller, Results
from facesift.jobs.workers import Workers
from facesift.results.calibrations import read_calibrations
from facesift.results.verdict import Judge
from facesift.storage.files import delete_abandoned_copies, scratch_copy
from facesift.storage.inputs import current_version
from facesift.storage.store import open_store
from facesift.storage.uris import checked_name, is_s3, path_to_uri

Source = PathLike | bytes | bytearray | memoryview | IO[bytes]

_CLOSED = "This Detector is closed, or came through a fork; make another."


@dataclass(kw_only=True)
class Check(Result):
    """A result, with what it is of. `score` is None unless `status` is "scored"."""

    uri: str | None  # None for bytes and open files
    model: str
    model_hash: str
    settings_id: str
    verdict: Verdict
    reason: Reason
    explanation: str
    threshold: float | None
    threshold_from: str | None
    flagged: bool | None  # by a calibration or `above`
    standing: str | None  # such as "higher than 99% of known real faces"
    # Arrays would make `==` raise, and fill a log.
    embeddings: dict[int, Floats] = field(default_factory=dict, repr=False, compare=False)

    def as_row(self) -> dict[str, Any]:
        """Plain values for JSON, under the names of the columns of `videos`."""
        names = [each.name for each in fields(self) if each.default_factory is MISSING]
        return {name: getattr(self, name) for name in ("uri", *names) if name != "footage"}


class Detector:
    """Loads a model once, and checks files in worker processes. Threads may share it.

    The options are those of `facesift check`. A bad file gets a `Check` with a cause, and
    `FacesiftError` means that the model or its server is at fault.
    """

    def __init__(
        self,
        model: PathLike = DEFAULT_MODEL,
        *,
        frames: int | None = None,
        every: float | None = None,
        sampling: str = DEFAULT_SAMPLING,
        min_face: int | None = None,
        workers: int | None = None,
        timeout: float = DEFAULT_TIMEOUT_S,
        patience: float = DEFAULT_RETRY_S,
        triton: str | None = None,
        device: str = "cpu",
        allow_other_crop: bool = False,
        above: float | None = None,
        calibration: PathLike | None = None,
    ) -> None:
        options = JobOptions(
            model=[model],
            frames=frames,
            every=every,
            sampling=sampling,
            min_face=min_face,
            workers=workers,
            timeout=timeout,
            patience=patience,
            triton=triton,
            device=device,
            allow_other_crop=allow_other_crop,
            ray="local",
        )
        delete_abandoned_copies()
        self._settings_id, chosen = options.settings.id, Workers(options)
        self.model = chosen.models[0]
        self.card: Card = self.model.card
        self.workers: int = chosen.size
        self._judge = _judge_for(self.card, self._settings_id, above, calibration)
        self.calibration = self._judge.calibrations.get((self.card.sha256, self._settings_id))
        self._dispatcher = Dispatcher[Task, Results](partial(chosen.start, Caller.DIRECT), _CLOSED)
        # Not the event loop's own, which it needs to look names up.
        self._threads = ThreadPoolExecutor(2 * chosen.size)
        weakref.finalize(self, self._dispatcher.close).atexit = False  # workers end with their host
        self.check(os.devnull)  # so that a model which does not load is refused now

    def check(self, source: Source) -> Check:
        """`source` is a path, an s3:// URI, bytes, or a binary file from where it now stands."""
        with as_uri(source) as uri:
            task = Task(Video(uri, current_version(uri)), (self.card.sha256,))
            (result,) = self._dispatcher.submit(task).result().values()
        standing = self.card.among_reals(result.score, with_motion=result.motion_score is not None)
        run: dict[str, Any] = {"model_hash": self.card.sha256, "settings_id": self._settings_id}
        said = self._judge.of_row(vars(result) | run)
        said |= {"verdict": Verdict(said["verdict"]), "reason": Reason(said["reason"])}
        return Check(
            **run | said,
            **{each.name: getattr(result, each.name) for each in fields(Result) if each.init},
            uri=uri if isinstance(source, str | os.PathLike) else None,
            model=self.card.name,
            standing=standing or None,
        )

    async def check_async(self, source: Source) -> Check:
        import asyncio  # whoever awaits has it already

        return await asyncio.get_running_loop().run_in_executor(self._threads, self.check, source)

    def progress(self) -> dict[str, float]:
        """The long videos that are being checked, each with the share that is done."""
        return {task.video.uri: share for task, share in self._dispatcher.progress()}

    def close(self) -> None:
        """Ends the workers. Checks that are still in hand raise `FacesiftError`."""
        self._dispatcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _judge_for(card: Card, settings_id: str, above: float | None, dest: PathLike | None) -> Judge:
    if above is not None and not 0 <= above <= 1:
        raise FacesiftError(f"--above must be a score from 0 to 1, not {above:g}.")
    if above is not None and dest is not None:
        raise FacesiftError("--above and --calibration each set the threshold; give one of them.")
    calibrations = {} if dest is None else read_calibrations(open_store(dest))
    if dest is not None and (card.sha256, settings_id) not in calibrations:
        raise FacesiftError(
            f"{os.fspath(dest)} has no threshold for {card.name} with these settings; run "
            "`facesift calibrate` on it, or check with the options that it was screened with."
        )
    return Judge(lambda _: card, calibrations, above)


def refuse_url(name: str) -> None:
    if "://" in name and not is_s3(name):
        raise FacesiftError("facesift fetches no URL; give a path, s3://BUCKET/KEY or the bytes.")


@contextmanager
def as_uri(source: Source) -> Iterator[str]:
    if isinstance(source, str | os.PathLike):
        refuse_url(name := checked_name(source))
        yield name if is_s3(name) else path_to_uri(os.path.realpath(name))
        return
    if isinstance(source, io.TextIOBase):
        raise FacesiftError("The file is open as text; open it with 'rb'.")
    stream = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
    with scratch_copy(stream) as path:
        yield path_to_uri(str(path))
