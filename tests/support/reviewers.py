"""People at the review pages: over HTTP as the pages' scripts speak it, or in a browser."""

import csv
import hashlib
import io
import json
import re
import uuid
from dataclasses import replace

import httpx

from facesift.core.records import Video
from facesift.core.settings import Settings
from facesift.results.runs import run_id
from facesift.storage.store import version_of
from tests.support.outputs import _result as scored
from tests.support.outputs import card_of, commit
from tests.support.server import TOKEN


class Reviewer:
    def __init__(self, server, name):
        self.http = httpx.Client(base_url=server.url, headers={"X-Facesift": "1"}, timeout=120)
        self.http.post("/review/session", json={"name": name, "token": TOKEN}).raise_for_status()
        data = re.search(r'id="data">(.*?)</script>', self.http.get("/").text)[1]
        self.run = json.loads(data).get("run")

    def send(self, method, path, json=None, **query):
        params = {"run": self.run} | query
        return self.http.request(method, f"/review/{path}", params=params, json=json)

    def get(self, path, **query):
        return self.send("GET", path, **query).raise_for_status()

    def post(self, path, json=None, **query):
        return self.send("POST", path, json, **query).raise_for_status()

    def queue(self, **query):
        return self.get("queue", **query).json()["videos"]

    def find(self, name):
        (video,) = self.queue(show="all", search=name)
        return video

    def say(self, video, action, **fields):
        entry = {"id": uuid.uuid4().hex, "action": action} | fields
        self.post(f"videos/{video['id']}/entries", entry)
        return entry["id"]

    def label(self, video, label, **fields):
        return self.say(video, "label", label=label, **fields)

    def labels(self):
        text = self.get("labels.csv").content.decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text, newline="")))


def ranking_of_files(server, folder, count, *, name="{}.mp4", copies=False):
    """Rows of a model named after the folder, for files that are no videos. Returns its id."""
    card = replace(card_of(folder.name), sha256=hashlib.sha256(bytes(folder)).hexdigest())
    rows = []
    for number in range(count):
        (path := folder / name.format(number)).write_bytes(bytes(folder if copies else path))
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        result = replace(scored((999 - number) / 1000), sha256=sha256)
        rows.append((Video(str(path), version_of(path)), result))
    commit(server.output, card, rows)
    server.http.get("/v1/jobs/none")  # it looks for new rows before it denies a job
    return run_id(card.sha256, Settings().id)


def sign_in(page, name, token=TOKEN):
    page.fill("#name", name)
    page.fill("#token", token)
    page.press("Enter")


def shown(page):
    """The chosen video's name, once it may be labelled."""
    page.find("#detail[aria-busy=false]")
    return "".join(page.texts("#heading .name"))
