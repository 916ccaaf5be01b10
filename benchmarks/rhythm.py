"""Times a team's working rhythm, beside another checkout of the recommender in the same run."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.annotators import InLabelStudio, cycles
from benchmarks.harness import arguments, load, print_row, send, timed
from benchmarks.items import in_rounds, joined, read, varied
from benchmarks.spans import SENTENCES, body_of, long_document, marked, teach
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.marked import Marked
from tests.support.process import TOKEN, Recommender

_EDITS, _PAUSE, _TEAM, _BEGUN = 40, 3, 20, 12
LAYER = {"layer": "Entity", "anchoring": "tokens"}


@contextmanager
def serving(checkout):
    """Idle-time training is left out, since it only takes time that nobody waits for. Earlier releases have none."""
    has_none = not (checkout / "recommender/learning/strong.py").exists()
    with (
        tempfile.TemporaryDirectory() as folder,
        Recommender(Path(folder), environment={"PYTHONPATH": str(checkout)}, improve=has_none) as server,
    ):
        yield server


def cpu_seconds(server):
    arbiter = psutil.Process(server.child.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (arbiter, *arbiter.children(recursive=True)))


def wait_until_idle(server):
    before = -1
    while (used := cpu_seconds(server)) > before + 0.1:
        before = used
        time.sleep(1)


def cache_bytes(server):
    with closing(sqlite3.connect(server.log.parent / "data/vectors.db")) as database:
        return database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def relabel(client, documents, texts, number):
    """Gives the first span of a document another label."""
    content, labels = texts[number * SENTENCES :][:SENTENCES], sorted({s[2] for text in texts for s in text.spans})
    row = next(row for row, text in enumerate(content) if text.spans)
    (start, end, label), *others = content[row].spans
    spans = [(start, end, labels[labels.index(label) - 1]), *others]
    content[row] = str.__new__(Marked, content[row].plain).with_marks(spans, ())
    documents[number] = client.document(content, number)
    client.train(*documents)


def relabels(server, client, documents, texts):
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
    used = cpu_seconds(server)
    # Withdrawing a document calls for a fit at once.
    client.train(*documents[:-1])
    time.sleep(1)
    yield "The same while another project fits spans: s", fit(items[33:36])
    client.settle()
    yield "That fit on spans: CPU s", cpu_seconds(server) - used


def spans(options, server):
    items, client = load(options.data, "germeval2014")[:2050], Inception(server.url, **LAYER)
    texts = [*map(marked, items)]
    documents = teach(client, texts[:2000])
    yield (
        "The cache of vectors: bytes for each token",
        cache_bytes(server) / sum(len(i["tokens"]) for i in items[:2000]),
    )
    yield from relabels(server, client, documents, texts[:2000])
    request = body_of("predict", client.predict_body(client.document([one.plain for one in texts[2000:]], 900)))
    yield "Predict on an unchanged document: ms", np.median([timed(send, client, request)[1] for _ in range(8)][1:])
    yield from small_fit(server, client, documents, load(options.data, "tweets_de"))


def document(options, server):
    """A train request brings the document first, so that it can be prepared."""
    texts, client = [*map(marked, load(options.data, "wikigold"))], Inception(server.url, **LAYER)
    documents, long = teach(client, texts[:200]), texts[500:1500]
    used = cpu_seconds(server)
    client.train(*documents, client.document([text.plain for text in long], len(documents)))
    wait_until_idle(server)
    yield "Preparing a document of 1,000 sentences in idle time: CPU s", cpu_seconds(server) - used
    first, edit = long_document(client, documents, long)
    yield "Its first pass: s", first / 1000
    yield "An edit in it: s", edit / 1000


def team(options, server):
    """Each annotator has begun a document, and now marks a sentence every 10 s or so, and waits for the suggestions."""
    texts = [text for text in map(marked, load(options.data, "wikigold")) if text.spans]
    clients = [Inception(server.url, project=7, user=f"user{number}", **LAYER) for number in range(_TEAM + 1)]

    def edit(number, done):
        client, own = clients[number], texts[number * 25 :][:25]
        opened = client.document([*own[:done], *(text.plain for text in own[done:])], number)
        requests = body_of("train", client.train_body([opened])), body_of("predict", client.predict_body(opened))
        return timed(send, client, *requests)[1]

    def annotate(number, pause):
        pauses = pause * np.random.default_rng(number).uniform(0.1, 1.9, 6)
        return [time.sleep(one) or edit(number, done) for done, one in enumerate(pauses, _BEGUN + 1)]

    for number in range(_TEAM + 1):
        edit(number, _BEGUN)
    clients[0].settle()
    yield "One annotator's edit, median: ms", np.median(annotate(_TEAM, 3))
    with ThreadPoolExecutor(_TEAM) as pool:
        times = [*pool.map(lambda number: annotate(number, 10), range(_TEAM))]
    yield "Twenty annotators' edits, 95th percentile: ms", np.percentile(times, 95)


def paraphrases(options, server):
    dataset = read(options, "swords")
    stream, annotator = varied(dataset.entries), InLabelStudio(f"{server.url}/label-studio", dataset.target)
    annotator.load(list(islice(stream, 10)))
    long = [*map(joined, in_rounds(list(islice(stream, 60)), 10))]
    yield "Paraphrases for ten words of a long text: ms", np.median(cycles(annotator, long, pause=2))


def commands(options, server):
    """The server gets the items of `simulate` in the same rounds of 50, and does not have to start."""

    def seconds(*given):
        command, settings = [sys.executable, "-m", "recommender", *given], {"RECOMMENDER_TOKEN": TOKEN}
        where = {"cwd": server.log.parent, "env": os.environ | server.environment | settings}
        return timed(lambda: subprocess.run(command, capture_output=True, check=True, **where))[1] / 1000

    dataset, start = read(options, "trec"), time.monotonic()
    annotator = InLabelStudio(f"{server.url}/label-studio", dataset.target)
    for some in in_rounds(dataset.entries[:1000]):
        annotator.labels(some)
        annotator.submit(some)
        annotator.client.settle()
    yield "1,000 items through the server: s", time.monotonic() - start
    yield "The cache of vectors: bytes for each text", cache_bytes(server) / 1000
    yield "`simulate` on them: s", seconds("simulate", options.data.absolute() / "trec.jsonl.gz", "--items", "1000")
    for name in ("urls", "status"):
        yield f"`{name}`: s", min(seconds(name, "--data-dir", "data") for _ in range(2))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spans, document, team, paraphrases, commands)}
    parser = arguments(__doc__)
    parser.add_argument("--baseline", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in (options := parser.parse_args()).parts:
        for title, checkout in (("Ours", Path.cwd()), ("Baseline", options.baseline))[: 1 + bool(options.baseline)]:
            with serving(checkout.absolute()) as server:
                for what, value in parts[name](options, server):
                    print_row(title, what, f"{value:,.2f}")
