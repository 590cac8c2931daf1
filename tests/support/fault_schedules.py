"""A seeded world for the real job logic, whose workers, output, bucket and queue misbehave."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from functools import partial

from facesift.core.errors import FacesiftError, GoneError
from facesift.core.records import Cause, HealthCheck, Result, ScoredFace, Status
from facesift.executors.protocol import Failure
from facesift.sources.listing import Backlog
from facesift.sources.queue import Message

# For each sort of video, the right cause for the first model and for the second.
SORTS = {
    "good": (None, None),
    "undecodable": (Cause.UNDECODABLE,) * 2,
    "crashes": (Cause.WORKER_CRASH,) * 2,
    "hangs": (Cause.TIMEOUT,) * 2,
    "too big": (Cause.OUT_OF_MEMORY,) * 2,
    "not finite": (None, Cause.MODEL_FAILED),
    "crashes a model": (None, Cause.MODEL_FAILED),
    "slow model": (None, Cause.MODEL_TOO_SLOW),
}
_OF_A_MODEL = {"crashes a model": Cause.WORKER_CRASH, "slow model": Cause.TIMEOUT}
_SICKNESSES = (Cause.WORKER_CRASH, Cause.TIMEOUT, Cause.OUT_OF_MEMORY)
_RECEIVES = 4


class Killed(BaseException):
    """From then on, the job can change nothing."""


class Drained(BaseException):
    """The queue is empty, and the watcher holds no message."""


@dataclass
class _Outage:
    cause: Cause
    checks_left: int  # it lasts until so many health checks have failed, or the job ends
    spares_blanks: bool = False  # as when only real videos take enough memory


class World:
    def __init__(self, seed, models):
        self.rng, self.models = random.Random(seed), models
        self.files, self.versions, self.sorts = {}, {}, {}
        self.waiting, self.dead_letters, self.receives = [], [], Counter()
        self.happened = Counter()
        for number in range(self.rng.randint(8, 16)):
            self.upload(f"s3://b/{number}.mp4", "good" if number % 2 else None)
        self.begin_run(0)

    def begin_run(self, fault_rate):
        self.fault_rate, self.is_killed, self._outage, self._struck = fault_rate, False, None, set()

    def strikes(self, fault, rarity=1):
        is_struck = self.rng.random() < self.fault_rate / rarity
        self.happened[fault] += is_struck
        return is_struck

    def upload(self, uri, sort=None):
        self.versions[uri] = version = f"1-{len(self.sorts)}"
        self.sorts[uri, version] = sort or self.rng.choice(list(SORTS))
        size, etag = version.split("-")
        place = {"key": uri.rpartition("/")[2], "size": int(size), "eTag": etag}
        event = {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": place}}
        for copy in range(self.rng.choice([1, 1, 2, 3])):
            self.waiting.append(Message(f"{version}/{copy}", "", json.dumps({"Records": [event]})))

    def version(self, uri):
        if uri not in self.versions:
            raise GoneError
        return self.versions[uri]

    def may_be_killed(self):
        if self.is_killed or self.strikes("kill", 12):
            self.is_killed = True
            raise Killed

    def work(self, task):
        is_check = isinstance(task, HealthCheck)
        if not self._outage and self.strikes("outage", 6):
            self._outage = _Outage(self.rng.choice(_SICKNESSES), self.rng.choice([1, 2, 99]))
            if self._outage.cause is not Cause.TIMEOUT and self.rng.random() < 0.4:
                self._outage.checks_left, self._outage.spares_blanks = 99, True
        outage, task = self._outage, task.known_good if is_check else task
        if outage and (task or not outage.spares_blanks):
            outage.checks_left -= is_check
            self._outage = outage if outage.checks_left else None
            return Failure(outage.cause, "an outage")
        if task is None:
            return {}
        # Two separate accidents to one video cannot be told from a fault of its own.
        if task.video not in self._struck and self.strikes("accident"):
            self._struck.add(task.video)
            return Failure(self.rng.choice(_SICKNESSES), "an accident")
        if self.strikes("cut read"):
            return Failure(self.rng.choice([Cause.READ_FAILED, Cause.NODE_LOST]), "cut")
        if self.strikes("new upload", 4):
            self.upload(task.video.uri, "good")
        return self._screen(task)

    def _screen(self, task):
        if self.versions[task.video.uri] != task.video.version:
            return dict.fromkeys(task.models, Result.failure(Cause.CHANGED, "changed"))
        sort = self.sorts[task.video.uri, task.video.version]
        if sort in _OF_A_MODEL and self.models[1] in task.models:
            return Failure(_OF_A_MODEL[sort], sort)
        face = ScoredFace(0.0, 0, [1, 2, 3, 4], 0.5)
        scored = Result(status=Status.SCORED, score=0.5, faces=[face])
        causes = dict(zip(self.models, SORTS[sort], strict=True))
        return {m: Result.failure(causes[m], sort) if causes[m] else scored for m in task.models}

    def stand_in(self, monkeypatch):
        monkeypatch.setattr("facesift.jobs.workers.Pool", lambda _, size, __: _Pool(self, size))
        monkeypatch.setattr("facesift.jobs.job.open_store", lambda *_: Output(self))
        monkeypatch.setattr("facesift.jobs.watch.MessageQueue", lambda *_: _Queue(self))
        monkeypatch.setattr("facesift.jobs.batch.Backlog", partial(_Backlog, self))
        monkeypatch.setattr("facesift.jobs.watch._IDLE_COMMIT_S", 0)
        monkeypatch.setattr("facesift.storage.s3.S3.version", lambda _, uri: self.version(uri))
        monkeypatch.setattr(
            "facesift.jobs.ledger.Ledger.is_due",
            lambda _, after_s=5: after_s == 0 or self.rng.random() < 0.15,
        )


class _Backlog(Backlog):
    """The seed decides when the listing is slow, and not the threads."""

    def __init__(self, world, videos):
        super().__init__(videos)
        self._world = world

    def take(self, _wait_s):
        return None if self._world.rng.random() < 0.3 else super().take(60)


class _Pool:
    """Whatever is running may finish next."""

    def __init__(self, world, size):
        self._world, self._size, self._waiting, self._running = world, size, [], []

    def progress(self):
        return []

    @property
    def room(self):
        return max(0, self._size - len(self._waiting))

    @property
    def unfinished(self):
        return len(self._waiting) + len(self._running)

    def submit(self, task, _extra_s):
        self._waiting.append(task)

    def poll(self, _wait_s):
        self._world.may_be_killed()
        while self._waiting and len(self._running) < self._size:
            self._running.append(self._waiting.pop(0))
        self._world.rng.shuffle(self._running)
        count = self._world.rng.randint(1, 2)
        finished, self._running = self._running[:count], self._running[count:]
        return [(task, self._world.work(task)) for task in finished]

    def wake(self):
        pass

    def keep_ready(self, _count):
        pass

    def close(self):
        pass


class Output:
    def __init__(self, world):
        self._world = world

    def location(self, name=""):
        return f"s3://results/{name}"

    def names(self, folder, after=""):
        inside = (name.partition("/") for name in self._world.files)
        return sorted(name for parent, _, name in inside if parent == folder and name > after)

    def fingerprints(self, folder, after=""):
        return {
            name: str(hash(self.read(f"{folder}/{name}"))) for name in self.names(folder, after)
        }

    def exists(self, name):
        return name in self._world.files

    def read(self, name):
        return self._world.files[name]

    def write(self, name, data):
        self._world.may_be_killed()
        if self._world.strikes("failed write", 8):
            raise FacesiftError("the write failed")
        self._world.files[name] = data
        if self._world.strikes("lost answer", 8):
            raise FacesiftError("the write was made, but its answer was lost")


class _Queue:
    depth = 0

    def __init__(self, world):
        self._world, self._held = world, []

    def take(self, room, _wait_s):
        world = self._world
        if not world.waiting and not self._held:
            raise Drained
        world.rng.shuffle(world.waiting)
        count = world.rng.randint(0, room)
        taken, world.waiting = world.waiting[:count], world.waiting[count:]
        world.receives.update(taken)
        self._held += taken
        return taken

    def delete(self, messages):
        for message in messages:
            self._world.may_be_killed()
            if self._world.strikes("failed deletion"):
                self.leave([message])
            else:
                self._held.remove(message)

    def leave(self, messages):
        world = self._world
        for message in messages:
            self._held.remove(message)
            is_dead = world.receives[message] >= _RECEIVES
            (world.dead_letters if is_dead else world.waiting).append(message)

    def close(self):
        self.leave(list(self._held))
