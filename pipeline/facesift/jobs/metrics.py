"""Prometheus metrics and a health check, for those who ask for them."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from facesift.core.errors import FacesiftError
from facesift.core.records import Status, Verdict
from facesift.core.retry import DELAYS
from facesift.jobs.summary import Summary

_RETRY_CAUSES = ("triton", "s3", "sqs", "worker", "node", "read", "webhook")
# Beyond its wait for a service, a job that is alive comes round its loop within this.
_STALL_S = 300


class Monitor(Collector):
    def __init__(self, host: str, port: int | None, retry_s: float) -> None:
        self._summary: Summary | None = None
        self._last_beat, self._stall_s = time.monotonic(), retry_s + _STALL_S
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._server = None if port is None else _serve(self, host, port)

    def beat(self, summary: Summary) -> None:
        self._summary, self._last_beat = summary, time.monotonic()

    @property
    def is_healthy(self) -> bool:
        """Reading a large output at the start may take any time."""
        return self._summary is None or time.monotonic() - self._last_beat < self._stall_s

    def collect(self) -> Iterator[Metric]:
        summary = self._summary or Summary(output="", models=[])
        videos: dict[tuple[str, ...], float] = {}
        for model in summary.models:
            for status in Status:
                key = model.card.name, status
                videos[key] = videos.get(key, 0) + model.screened[status]
        yield _counter("videos", "Rows written.", ["model", "status"], videos)
        verdicts: Counter[tuple[str, str]] = Counter()
        peaks: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for model in summary.models:
            verdicts.update({(model.card.name, each): model.new_verdicts[each] for each in Verdict})
            peaks[model.card.name].update(dict(model.new_peaks))
        yield _counter("verdicts", "Rows written.", ["model", "verdict"], verdicts)
        yield _peaks(peaks)
        waiting = "Commits with rows that --notify has not delivered."
        yield GaugeMetricFamily("facesift_webhooks_waiting", waiting, summary.webhooks_waiting)
        passed_over = sum(dict(summary.passed_over).values())  # copied: the job's thread adds to it
        yield _counter("files_passed_over", "Files that are not videos.", [], {(): passed_over})
        seconds = {(stage,): total for stage, total in summary.stage_seconds.items()}
        yield _counter("stage_seconds", "Workers' time.", ["stage"], seconds)
        retries = {(cause,): DELAYS.retries[cause] for cause in _RETRY_CAUSES}
        yield _counter("retries", "Second and later attempts.", ["cause"], retries)
        yield GaugeMetricFamily("facesift_backlog_videos", "Yet to be screened.", summary.backlog)

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _counter(name: str, meaning: str, labels: list[str], values: dict[Any, Any]) -> Metric:
    family = CounterMetricFamily(f"facesift_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _peaks(by_model: dict[str, Counter[int]]) -> Metric:
    family = HistogramMetricFamily("facesift_peak_score", "Of rows written.", labels=["model"])
    for model, counts in by_model.items():
        buckets = [
            (str(bound / 100), sum(n for peak, n in counts.items() if peak <= bound))
            for bound in range(10, 100, 10)
        ]
        total = sum(peak * count for peak, count in counts.items()) / 100
        family.add_metric([model], [*buckets, ("+Inf", counts.total())], total)
    return family


def _serve(monitor: Monitor, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            status = HTTPStatus.OK if path in ("/metrics", "/healthz") else HTTPStatus.NOT_FOUND
            if path == "/healthz" and not monitor.is_healthy:
                status = HTTPStatus.SERVICE_UNAVAILABLE
            body = (
                generate_latest(monitor.registry) if path == "/metrics" else status.phrase.encode()
            )
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except (OSError, OverflowError) as error:
        raise FacesiftError(
            f"Cannot serve metrics on {host}:{port} ({error}); choose another --metrics-port."
        ) from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
