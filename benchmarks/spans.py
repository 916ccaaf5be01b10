"""Times a long document's first pass and its edits over INCEpTION's protocol, or measures a large import's memory."""

import json
import time

import numpy as np

from benchmarks.harness import arguments, fresh_server, load, peak_megabytes, print_row, send, timed
from tests.support.inception import Inception
from tests.support.marked import Marked

SENTENCES, LONG, EDITS = 50, 1000, 10


def marked(item):
    spans = [(span["start"], span["end"], span["label"]) for span in item["spans"]]
    return str.__new__(Marked, item["text"]).with_marks(spans, ())


def body_of(route, body):
    return route, json.dumps(body).encode()


def teach(client, texts):
    documents = [client.document(texts[start : start + SENTENCES]) for start in range(0, len(texts), SENTENCES)]
    client.train(*documents).settle()
    return documents


def long_document(client, documents, texts):
    """The ms of the first pass, which ends with the first request that is not cut short, and of an edit."""
    content, number, requests = [text.plain for text in texts], len(documents), []
    first = body_of("predict", client.predict_body(client.document(content, number)))
    while not requests or requests[-1] > 22_000:
        requests.append(timed(send, client, first)[1])

    edits = []
    for index in [i for i, text in enumerate(texts) if text.spans][:EDITS]:
        content[index] = texts[index]
        opened = client.document(content, number)
        bodies = (
            body_of("train", client.train_body([*documents, opened])),
            body_of("predict", client.predict_body(opened)),
        )
        edits.append(timed(send, client, *bodies)[1])
        time.sleep(3)
    return sum(requests), float(np.median(edits))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--name", default="wikigold")
    parser.add_argument("--learnt", type=int, default=500, help="how many sentences to learn first")
    parser.add_argument("--memory-only", action="store_true")
    options = parser.parse_args()
    texts = [marked(item) for item in load(options.data, options.name)]
    with fresh_server() as server:
        client, start = Inception(server.url, layer="Entity", anchoring="tokens"), time.monotonic()
        documents = teach(client, texts[: options.learnt])
        print(f"Learnt {options.learnt:,} sentences in {time.monotonic() - start:,.0f} s")
        unseen = texts[options.learnt :]
        if options.memory_only:
            client.train(*documents, unseen[:SENTENCES])
            assert client.predict([text.plain for text in unseen[SENTENCES : 2 * SENTENCES]])
            client.settle()
        else:
            print_row("The first pass and an edit, ms", *long_document(client, documents, unseen[:LONG]))
        print(f"Peak memory: {peak_megabytes(server):,.0f} MB")


if __name__ == "__main__":
    main()
