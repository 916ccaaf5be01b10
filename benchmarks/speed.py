"""Times an edit until a suggestion reflects it, as a project grows, and restarts and webhooks beside that."""

import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from cassis import load_cas_from_xmi, load_typesystem

from benchmarks.annotators import InInception, InLabelStudio, at_peer, cycles
from benchmarks.baselines import sentence_transformer
from benchmarks.harness import fresh_server, peak_megabytes, print_row, timed
from benchmarks.items import in_rounds, label_of, read, text_of, varied
from tests.support.process import Recommender

_SENTENCES, _EDITS, _PEER_EDITS, _WEBHOOKS, _RESTARTS = 50, 30, 3, 1000, 3


def load_with_cassis(body):
    types = load_typesystem(body["typeSystem"])
    for document in body["documents"]:
        load_cas_from_xmi(document["xmi"], types)


def inception_edits(annotator, labelled, unlabelled, count):
    """Each edit corrects a sentence, which then opens another document. Yields whether that shows, and the time."""
    client, labels = annotator.client, [label.value for label in annotator.target.labels]
    contents = in_rounds([(text_of(entry), label_of(entry)) for entry in labelled])
    documents = [client.document(content, number) for number, content in enumerate(contents)]
    client.predict([text_of(unlabelled[0])])
    client.train(*documents).settle()
    for number in range(count):
        text, label = contents[number][0]
        contents[number][0] = text, (corrected := labels[labels.index(label) - 1])
        documents[number] = client.document(contents[number], number)
        opened = client.document([text, *map(text_of, unlabelled)], len(documents))
        suggested, duration = annotator.edit(documents, opened)
        yield suggested[text][0].label == corrected, duration
        time.sleep(0.5)
    annotator.body = client.train_body(documents)


def edits(options):
    dataset = read(options, "sst5")
    print_row("INCEpTION documents", "Backend", "Median ms", "Times ours", "Corrections shown")
    for documents in (100, 1000):
        stream = varied(dataset.entries)
        labelled, unlabelled = list(islice(stream, documents * _SENTENCES)), list(islice(stream, _SENTENCES - 1))
        with fresh_server() as server:
            annotator = InInception(f"{server.url}/inception", dataset.target)
            results = {"Ours": list(inception_edits(annotator, labelled, unlabelled, _EDITS))}
            peak = peak_megabytes(server)
        results["cassis, only loading them"] = [(False, timed(load_with_cassis, annotator.body)[1])]
        for name, platform, url in (peer for peer in options.peer if peer[1] == "inception"):
            results[name] = list(
                inception_edits(at_peer(platform, url, dataset.target), labelled, unlabelled, _PEER_EDITS)
            )
        medians = {name: float(np.median([duration for _, duration in some])) for name, some in results.items()}
        for name, some in results.items():
            shown = f"{sum(is_shown for is_shown, _ in some)} of {len(some)}"
            print_row(f"{documents:,}", name, medians[name], medians[name] / medians["Ours"], shown)
        print(f"Peak memory: {peak:,.0f} MB")


def webhooks_during_fits(annotator, entry):
    """Each webhook corrects an annotation, which always calls for a fit, so one fit follows another throughout."""
    client, labels, times = annotator.client, [label.value for label in annotator.target.labels], []
    annotation = client.submit(task := client.task(text_of(entry)), labels[0])
    for number in range(1, _WEBHOOKS + 1):
        label = labels[number % len(labels)]
        times.append(timed(lambda one: client.submit(task, one, "ANNOTATION_UPDATED", id=annotation["id"]), label)[1])
        time.sleep(0.02)
    client.settle()
    return times


def restart(server, annotator, stream):
    """The median seconds from starting a killed server to its first suggestion."""

    def start():
        server.__enter__()
        assert annotator.labels([next(stream)])[0]

    times = []
    for _ in range(_RESTARTS):
        annotator.client.settle()
        server.kill()
        times.append(timed(start)[1] / 1000)
    return float(np.median(times))


def growth(options):
    dataset = read(options, "banking77")
    stream, held = varied(dataset.entries), 0
    print_row("Label Studio labels", "Median ms", "Worst ms", "One sentence-transformers call, ms", "Restart, s")
    with tempfile.TemporaryDirectory() as folder, Recommender(Path(folder), improve=True) as server:
        annotator = InLabelStudio(f"{server.url}/label-studio", dataset.target)
        print_row(0, "", "", "", restart(server, annotator, stream))
        for size in (1000, 10_000, 100_000):
            annotator.load(list(islice(stream, size - held)))
            asked, held = list(islice(stream, _EDITS + 1)), size + _EDITS
            call = np.median([timed(sentence_transformer().encode, text_of(entry))[1] for entry in asked])
            times = cycles(annotator, asked)
            print_row(f"{size:,}", *np.percentile(times, [50, 100]), call, restart(server, annotator, stream))
            if size == 10_000:
                webhooks = np.percentile(webhooks_during_fits(annotator, next(stream)), 99)
        print(f"A webhook while fits run on 10,000 labels, 99th percentile: {webhooks:.0f} ms")
