"""`facesift serve` as users start it, and a receiver for its webhooks."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil

from tests.support.commands import BIN, free_ports, wait_for

TOKEN = "a-token-of-the-tests"


class Served:
    def __init__(self, folder, model, *words, output=None, frames=2, **variables):
        self.output, self.log, self.port = output or folder / "out", folder / "log", free_ports()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120
        )
        words = [
            "-o",
            self.output,
            "--port",
            self.port,
            "--model",
            model,
            *(("--frames", frames) if frames else ()),
            *words,
        ]
        self._command = [BIN / "facesift", "serve", *map(str, words)]
        self.variables = {"FACESIFT_TOKEN": TOKEN, "XDG_STATE_HOME": str(folder), **variables}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        with self.log.open("w") as log:
            self.process = psutil.Popen(self._command, env=os.environ | self.variables, stderr=log)
        wait_for(
            lambda: "serving" in self.log.read_text() or self.process.poll() is not None,
            120,
        )
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    def finished(self, job):
        def if_done():
            answer = self.http.get(f"/v1/jobs/{job['id']}").raise_for_status().json()
            return answer["state"] == "done" and answer["results"]

        return wait_for(if_done)


class Receiver(ThreadingHTTPServer):
    """`status(row)` is its answer, and may wait. `taken` has the headers and body of each 200."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Hook)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hush"
        self.status, self.taken, self.tried = lambda _row: 200, [], []
        self.headers = {}  # of each answer
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        pass  # the tests kill senders

    def names(self):
        return {os.path.basename(json.loads(body)["data"]["uri"]) for _, body in self.taken}


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))
        self.server.tried.append(message)
        status = self.server.status(json.loads(message[1])["data"])
        self.server.taken += [message] * (status == 200)
        self.send_response(status)
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass
