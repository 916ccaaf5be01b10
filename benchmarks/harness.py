"""What the benchmarks share: data sets, a fresh server, and a clock."""

import argparse
import gzip
import json
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.items import in_rounds
from recommender.evaluation.simulation import Replay, score_round
from recommender.tasks.scoring import total
from tests.support.process import Recommender


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of NAME.jsonl.gz files")
    parser.add_argument("--cache", type=Path, default=Path(".benchmarks"), help="where vectors are kept between runs")
    return parser


def cached_encoders(options):
    """For measurements of accuracy, which need not encode a text in every run."""
    from recommender.projects.offline import shared_encoders

    options.cache.mkdir(exist_ok=True)
    return shared_encoders(options.cache / "vectors.db")


def held_out(project, entries):
    """How the learner, as it is now, does on items that it never learns."""
    project.fit()
    result = Replay()
    for some in in_rounds([replace(one, document=replace(one.document, key=f"held {one.key}")) for one in entries]):
        score_round(project, some, result, ())
    return total(result.combined)


def load(folder, name):
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def fresh_server(config=""):
    with tempfile.TemporaryDirectory() as folder, Recommender(Path(folder), config=config, improve=True) as server:
        yield server


def peak_megabytes(server):
    """The sum of the peak resident sizes of the server's processes. Linux only."""
    arbiter = psutil.Process(server.child.pid)
    statuses = [Path(f"/proc/{one.pid}/status").read_text() for one in (arbiter, *arbiter.children(recursive=True))]
    return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024 / 1e6


def send(client, *requests):
    """Bodies are serialised beforehand, since that is the platform's work."""
    for route, body in requests:
        response = client.session.post(f"{client.url}/{route}", body, headers={"Content-Type": "application/json"})
        response.raise_for_status()
    return response


def timed(function, *values):
    """The result of a call, and its duration in milliseconds."""
    start = time.perf_counter()
    return function(*values), 1000 * (time.perf_counter() - start)


def print_row(*cells):
    print(
        "| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
