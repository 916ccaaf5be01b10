"""Times an edit until a suggestion reflects it, on both platforms, and webhooks while fits run."""

import json
import time

import numpy as np
from cassis import load_cas_from_xmi, load_typesystem

from benchmarks.harness import arguments, fresh_server, load, peak_megabytes, print_row, send, timed
from tests.support.inception import Inception, read_reply
from tests.support.label_studio import LabelStudio, choices, config_of

SENTENCES, EDITS, WEBHOOKS = 50, 30, 1000
# About the pace of a quick annotator, so that some edits meet the fit of the one before.
SECONDS_BETWEEN_EDITS = 0.5


def load_with_cassis(body):
    types = load_typesystem(body["typeSystem"])
    for document in body["documents"]:
        load_cas_from_xmi(document["xmi"], types)


def inception_edits(url, examples, spare, labels):
    client = Inception(url, labels)
    contents = [examples[start : start + SENTENCES] for start in range(0, len(examples), SENTENCES)]
    documents = [client.document(content) for content in contents]
    client.predict([spare[0][0]])
    client.train(*documents).settle()
    cassis = np.median([timed(load_with_cassis, client.train_body(documents))[1] for _ in range(3)])

    times = []
    for edit in range(EDITS):
        number = edit % len(documents)
        text, label = contents[number][edit]
        contents[number][edit] = text, (corrected := labels[labels.index(label) - 1])
        documents[number] = client.document(contents[number], number)
        opened = client.document([text, *(text for text, _ in spare[: SENTENCES - 1])], len(documents) + 1)
        bodies = {"train": client.train_body(documents), "predict": client.predict_body(opened)}
        response, duration = timed(
            send, client, *((route, json.dumps(body).encode()) for route, body in bodies.items())
        )
        assert read_reply(response.json())[text][0].label == corrected
        times.append(duration)
        time.sleep(SECONDS_BETWEEN_EDITS)
    client.settle()
    return times, cassis


def label_studio_edits(project, spare):
    def cycle(example, following):
        project.submit(*example)
        project.is_learning()
        project.setup()
        assert project.predict(following).label

    times = []
    for edit in range(EDITS):
        times.append(timed(cycle, spare[edit], spare[edit + 1][0])[1])
        time.sleep(SECONDS_BETWEEN_EDITS)
    return times


def webhooks_during_fits(project, spare, labels):
    """Each webhook corrects an annotation, which always calls for a fit, so one fit follows another throughout."""
    task, times = project.task(spare[0][0]), []
    annotation = project.submit(task, labels[0])
    for number in range(WEBHOOKS):
        label = labels[(number + 1) % len(labels)]
        times.append(
            timed(lambda label=label: project.submit(task, label, "ANNOTATION_UPDATED", id=annotation["id"]))[1]
        )
        time.sleep(0.02)
    return times


def report(what, times, note=""):
    print_row(what, *np.percentile(times, [50, 99]), note)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--name", default="sst5")
    parser.add_argument("--documents", type=int, default=100)
    options = parser.parse_args()
    data = [(item["text"], item["label"]) for item in load(options.data, options.name)]
    labels, count = sorted({label for _, label in data}), options.documents * SENTENCES
    examples, spare = data[:count], data[count:]

    print_row(f"{count:,} labels", "Median ms", "99th percentile ms", "")
    with fresh_server() as server:
        times, cassis = inception_edits(server.url, examples, spare, labels)
        report(
            "INCEpTION: train, predict",
            times,
            f"cassis loads the documents in {cassis:,.0f} ms, {cassis / np.median(times):.1f} times that",
        )
        project = LabelStudio(server.url, config_of(choices(labels))).teach(examples)
        report("Label Studio: webhook, health, setup, predict", label_studio_edits(project, spare[SENTENCES:]))
        report("Label Studio: webhook during fits", webhooks_during_fits(project, spare, labels))
        print(f"Peak memory: {peak_megabytes(server):,.0f} MB")


if __name__ == "__main__":
    main()
