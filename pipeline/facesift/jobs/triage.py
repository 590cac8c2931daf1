"""The one policy for whose fault it is when a worker dies, hangs or runs out of memory.

A video is blamed only if it fails twice in the same way, and a health check passes after each
time. The check screens a video that has been scored before, so it needs all that a real one needs.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Fault, HealthCheck, Result, Status, Task
from facesift.core.retry import DELAYS
from facesift.executors.pool import Pool
from facesift.executors.protocol import Failure
from facesift.storage.uploads import is_upload

Results = dict[str, Result]  # by model hash

# What a sick machine does to every video, and the cause if it befalls only some of its models.
_IN_DOUBT = {
    Cause.TIMEOUT: Cause.MODEL_TOO_SLOW,
    Cause.WORKER_CRASH: Cause.MODEL_FAILED,
    Cause.OUT_OF_MEMORY: Cause.MODEL_FAILED,
}
_PASSING_ATTEMPTS = 4
_MOST_FAILED_CHECKS = 3
_CHECK_ALLOWANCE_S = 60  # on top of --timeout, which may be too short for anything
KNOWN_GOOD_VIDEOS = 8  # several, since some may have been deleted
# Until a video has been scored, crashes wait for one. So few in a whole batch are taken on trust.
_MOST_UNCONFIRMED, _MOST_ON_TRUST = 10, 3
_UNCONFIRMED = Result.failure(
    Cause.WORKERS_FAILING,
    "its worker failed, and no video has been scored to show that the machine is well; check its "
    "memory and --timeout, or screen a good video into this output, and rerun",
)


class Caller(Enum):
    """Who gives the videos. It matters only until one has been scored, to check workers on."""

    BATCH = auto()  # it ends, and can be run again with a longer --timeout
    STREAM = auto()  # a watcher or a server: a video that is blamed would never come again
    DIRECT = auto()  # nothing is stored, and the caller still has the video


@dataclass(eq=False)
class _Case:
    task: Task
    results: Results = field(default_factory=dict)
    failures: set[tuple[Task, Cause | None]] = field(default_factory=set)
    passing_failures: int = 0
    is_begun: bool = False


@dataclass(frozen=True)
class _Suspect:
    case: _Case
    task: Task
    result: Result
    is_excused: bool = False  # the machine was found sick after it failed


class Triage:
    """Tasks in, and final results out. It raises if the machine is at fault."""

    def __init__(
        self,
        pool: Pool[Task | HealthCheck, Results],
        caller: Caller,
        known_good: Iterable[Task] = (),
    ) -> None:
        self._pool, self._caller, self.wake = pool, caller, pool.wake
        self.expects_more = caller is Caller.BATCH  # until it has given its last video
        self._known_good = deque(known_good, KNOWN_GOOD_VIDEOS)
        self._on_trust = _MOST_ON_TRUST if caller is Caller.BATCH else 0
        self._cases: set[_Case] = set()
        self._sent: dict[int, _Case] = {}  # by the id of each task that the pool has
        self._suspects: list[_Suspect] = []  # for the next check
        self._checking: list[_Suspect] = []
        self._unconfirmed: list[_Suspect] = []
        self._failed_checks = 0
        self._finished: list[tuple[Task, Results]] = []

    @property
    def room(self) -> int:
        return 0 if self._failed_checks else self._pool.room

    @property
    def unfinished(self) -> int:
        return len(self._cases)

    def progress(self) -> list[tuple[Task, float]]:
        return [(task, share) for task, share in self._pool.progress() if isinstance(task, Task)]

    def submit(self, task: Task) -> None:
        self._cases.add(case := _Case(task))
        self._send(case, task)

    def wait_for_a_worker(self) -> None:
        """Before any task is submitted. It raises if none can start."""
        while not self._pool.ready:
            self._pool.poll(1)

    def withdraw_waiting(self) -> list[Task]:
        """Only those that no worker has begun."""
        withdrawn = []
        for task in self._pool.withdraw_waiting():
            if isinstance(task, HealthCheck):
                self._pool.submit(task, _CHECK_ALLOWANCE_S)
            elif (case := self._sent.pop(id(task))).is_begun:
                self._send(case, task)
            else:
                self._cases.remove(case)
                withdrawn.append(task)
        return withdrawn

    def poll(self, wait_s: float) -> list[tuple[Task, Results]]:
        for task, outcome in self._pool.poll(wait_s):
            if isinstance(outcome, Failure):
                failure = Result.failure(outcome.cause, outcome.detail)
                outcome = dict.fromkeys(task.models if isinstance(task, Task) else [""], failure)
            if isinstance(task, Task):
                self._attempted(task, outcome)
            else:
                self._checked(task, list(outcome.values()))
        if self._suspects and not self._checking:
            self._checking, self._suspects = self._suspects, []
            check = HealthCheck(self._known_good[-1] if self._known_good else None)
            self._pool.submit(check, _CHECK_ALLOWANCE_S)
        self._decide_unconfirmed()
        finished, self._finished = self._finished, []
        return finished

    def _send(self, case: _Case, task: Task) -> None:
        self._sent[id(task)] = case
        self._pool.submit(task, 0)

    def _caller_has(self, task: Task) -> bool:
        return self._caller is Caller.DIRECT or is_upload(task.video.uri)

    def _attempted(self, task: Task, results: Results) -> None:
        case, result = self._sent.pop(id(task)), results[task.models[0]]
        case.is_begun = True
        is_passing = result.cause is not None and result.cause.fault is Fault.PASSING
        case.passing_failures += is_passing
        if result.cause in _IN_DOUBT:
            self._suspects.append(_Suspect(case, task, result))
        elif is_passing and case.passing_failures < _PASSING_ATTEMPTS:
            DELAYS.retries["node" if result.cause is Cause.NODE_LOST else "read"] += 1
            self._send(case, task)
        else:
            scored = [model for model in results if results[model].status is Status.SCORED]
            if scored and not self._caller_has(task):
                self._known_good.append(Task(task.video, tuple(scored)))
            self._settle(case, results)

    def _checked(self, check: HealthCheck, results: list[Result]) -> None:
        suspects, self._checking = self._checking, []
        if failure := next((each for each in results if each.cause in _IN_DOUBT), None):
            self._failed_checks += 1
            if self._failed_checks == _MOST_FAILED_CHECKS:
                raise _sick_machine(check, failure)
            suspects += self._suspects
            self._suspects = [replace(each, is_excused=True) for each in suspects]
        elif any(each.cause for each in results):  # it showed nothing: its video has gone, say
            if check.known_good and check.known_good in self._known_good:
                self._known_good.remove(check.known_good)
            self._suspects += suspects
        else:
            self._failed_checks = 0
            for suspect in suspects:
                self._judge(suspect, is_confirmed=check.known_good is not None)

    def _judge(self, suspect: _Suspect, *, is_confirmed: bool) -> None:
        case, task, cause = suspect.case, suspect.task, suspect.result.cause
        may_be_rerun = self._caller is Caller.BATCH and cause is Cause.TIMEOUT
        if suspect.is_excused:
            self._try_again(case, task)
        elif (task, cause) not in case.failures:
            case.failures.add((task, cause))
            for model in task.models:  # each alone, so that one cannot cost another its score
                self._try_again(case, Task(task.video, (model,)))
        elif is_confirmed or may_be_rerun or self._caller_has(task):
            self._settle(case, dict.fromkeys(task.models, suspect.result))
        else:
            self._unconfirmed.append(suspect)

    def _decide_unconfirmed(self) -> None:
        videos = len({suspect.case for suspect in self._unconfirmed})
        may_be_scored = self._pool.unfinished or self.expects_more
        if not self._known_good and may_be_scored and videos < _MOST_UNCONFIRMED:
            return
        suspects, self._unconfirmed = self._unconfirmed, []
        self._on_trust -= videos
        for suspect in suspects:
            if self._known_good:
                self._try_again(suspect.case, suspect.task)
            else:
                result = suspect.result if self._on_trust >= 0 else _UNCONFIRMED
                self._settle(suspect.case, dict.fromkeys(suspect.task.models, result))

    def _try_again(self, case: _Case, task: Task) -> None:
        DELAYS.retries["worker"] += 1
        self._send(case, task)

    def _settle(self, case: _Case, results: Results) -> None:
        case.results |= results
        if len(case.results) < len(case.task.models):
            return
        self._cases.remove(case)
        if any(result.status.is_screened for result in case.results.values()):
            for model, result in case.results.items():
                if result.cause in _IN_DOUBT:
                    case.results[model] = Result.failure(_IN_DOUBT[result.cause], result.detail)
        self._finished.append((case.task, case.results))


def _sick_machine(check: HealthCheck, failure: Result) -> FacesiftError:
    work = f"{check.known_good.video.uri}, which was scored before" if check.known_good else None
    how = "hang" if failure.cause is Cause.TIMEOUT else "die or run out of memory"
    return FacesiftError(
        f"Stopped: workers {how} even on {work or 'a blank picture'}. Check the machine's memory "
        "and load, or lower --workers, and rerun. No video was blamed."
    )
