"""A worker's handler that costs nothing. A worker cannot import it from a main script."""

from facesift.core.records import Result, ScoredFace, Status


def trivial_handler(*_, **__):
    """It reads nothing, but its answer is of the usual size."""
    faces = [ScoredFace(float(second), 0, [1.0, 2.0, 3.0, 4.0], 0.5) for second in range(32)]
    result = Result(status=Status.SCORED, score=0.5, faces=faces)
    return lambda task: dict.fromkeys(task.models, result)
