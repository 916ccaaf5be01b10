"""Times a team's working rhythm on spans, beside another checkout of the recommender in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import arguments, load, print_row, send, timed
from benchmarks.spans import SENTENCES, body_of, marked, teach
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.marked import Marked
from tests.support.process import TOKEN, Recommender

_EDITS, _PAUSE, _TEAM = 12, 3, 20
LAYER = {"layer": "Entity", "anchoring": "tokens"}


def cpu_seconds(server):
    arbiter = psutil.Process(server.child.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (arbiter, *arbiter.children(recursive=True)))


def relabel(client, documents, texts, number):
    """Gives the first span of a document another label."""
    content, labels = texts[number * SENTENCES :][:SENTENCES], sorted({s[2] for text in texts for s in text.spans})
    row = next(row for row, text in enumerate(content) if text.spans)
    (start, end, label), *others = content[row].spans
    spans = [(start, end, labels[labels.index(label) - 1]), *others]
    content[row] = str.__new__(Marked, content[row].plain).with_marks(spans, ())
    documents[number] = client.document(content, number)
    client.train(*documents)


def edits(server, client, documents, texts):
    used, start = cpu_seconds(server), time.monotonic()
    for number in range(_EDITS):
        relabel(client, documents, texts, number)
        time.sleep(max(start + _PAUSE * (number + 1) - time.monotonic(), 0))
    client.settle()
    used = cpu_seconds(server) - used
    yield "A relabelled span, at one every 3 s: CPU s", used / _EDITS
    yield "The share of a core that this takes, %", 100 * used / (time.monotonic() - start)


def small_fit(server, client, documents, items):
    def fit(some):
        for item in some:
            project.submit(item["text"], item["label"])
        return timed(project.settle)[1] / 1000

    project = LabelStudio(server.url, config_of(choices(sorted({item["label"] for item in items}))))
    fit(items[:30])
    yield "A small project's fit, alone: s", fit(items[30:33])
    # Withdrawing a document calls for a fit at once.
    client.train(*documents[:-1])
    time.sleep(1)
    yield "The same while another project fits spans: s", fit(items[33:36])
    client.train(*documents).settle()


def unchanged(client, texts):
    request = body_of("predict", client.predict_body(client.document([one.plain for one in texts[:SENTENCES]], 900)))
    yield "Predict on an unchanged document: ms", np.median([timed(send, client, request)[1] for _ in range(8)][1:])


def team(server, texts):
    """Each annotator marks a sentence of their own every 10 s or so, and waits for the suggestions."""

    def annotate(number, count, pause):
        client, times = Inception(server.url, project=7, user=f"user{number}", **LAYER), []
        own = [text for text in texts[number * 60 :] if text.spans][:20]
        for done in range(count):
            time.sleep(pause * np.random.default_rng([number, done]).uniform(0.1, 1.9))
            document = client.document([*own[: done + 1], *(text.plain for text in own[done + 1 :])], number)
            requests = (
                body_of("train", client.train_body([document])),
                body_of("predict", client.predict_body(document)),
            )
            times.append(timed(send, client, *requests)[1])
        return times

    yield "One annotator's edit, median: ms", np.median(annotate(_TEAM, 5, 2))
    with ThreadPoolExecutor(_TEAM) as pool:
        times = [*pool.map(lambda number: annotate(number, 5, 10), range(_TEAM))]
    yield "Twenty annotators' edits, 95th percentile: ms", np.percentile(times, 95)


def commands(folder, environment):
    for name in ("urls", "status"):
        command = [sys.executable, "-m", "recommender", name, "--data-dir", "data"]

        def run(command=command):
            settings = os.environ | environment | {"RECOMMENDER_TOKEN": TOKEN}
            subprocess.run(command, cwd=folder, env=settings, capture_output=True, check=True)

        yield f"`{name}`: s", min(timed(run)[1] for _ in range(2)) / 1000


def measure(options, checkout):
    """Idle-time training is left out, since it only takes time that nobody waits for."""
    texts, environment = [*map(marked, load(options.data, "germeval2014")[:2100])], {"PYTHONPATH": str(checkout)}
    with tempfile.TemporaryDirectory() as name:
        with Recommender(folder := Path(name), environment=environment, improve=checkout != Path.cwd()) as server:
            client = Inception(server.url, **LAYER)
            documents = teach(client, texts[:2000])
            words = sum(len(item["tokens"]) for item in load(options.data, "germeval2014")[:2000])
            size = sum(path.stat().st_size for path in folder.glob("data/vectors.db"))
            yield "The cache of vectors: bytes for each token", size / words
            yield from edits(server, client, documents, texts)
            yield from unchanged(client, texts[2000:])
            yield from small_fit(server, client, documents, load(options.data, "tweets_de"))
            yield from team(server, texts)
        yield from commands(folder, environment)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--baseline", type=Path, help="a checkout of an earlier release")
    options = parser.parse_args()
    for title, checkout in (("Ours", Path.cwd()), ("Baseline", options.baseline)):
        for what, value in measure(options, checkout.absolute()) if checkout else ():
            print_row(title, what, f"{value:,.2f}")
