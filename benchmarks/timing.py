"""Times each kind of task through each interface, on a short text and on one that is ten of them."""

import os
import subprocess
import sys
from itertools import islice

import numpy as np

from benchmarks.annotators import InInception, InLabelStudio, InPython, cycles
from benchmarks.baselines import sentence_transformer
from benchmarks.harness import fresh_server, print_row, timed
from benchmarks.items import in_rounds, joined, read, text_of, varied
from recommender.datasets.transfer import records_of, write_records
from recommender.tasks.kinds import task_for

# For each kind, its data and how its layer is anchored. INCEpTION has no pairs of texts.
KINDS = {
    "Classes": ("banking77", "sentences"),
    "Pairs": ("freebase", None),
    "Label sets": ("citeulike", "sentences"),
    "Spans": ("wnut17", "tokens"),
    "Token tags": ("ud_en_ewt_pos", "singleToken"),
    "Relations": ("semeval2010", "tokens"),
    "Descriptions": ("e2e", "sentences"),
    "Segmentation": ("compounds_da", "singleToken"),
    "Paraphrases": ("swords", "tokens"),
}
_SHORT, _LONG, _JOINED = 9, 3, 10


def unseen(stream):
    """Items for the cycles on short texts, and for those on long ones."""
    short, parts = list(islice(stream, _SHORT + 1)), list(islice(stream, (_LONG + 1) * _JOINED))
    return short, [*map(joined, in_rounds(parts, _JOINED))]


def medians(annotator, labelled, stream):
    annotator.load(labelled)
    return ", ".join(f"{np.median(cycles(annotator, some)):,.0f}" for some in unseen(stream))


def command_line(server, target, labelled):
    """The seconds that `recommender import` takes to start, read, encode and learn."""
    project, file = InLabelStudio(f"{server.url}/label-studio", target).client.project, server.log.with_name("a.jsonl")
    write_records(
        file, (record for one in labelled for record in records_of(one.document, one.marks, task_for(target)))
    )
    command = [sys.executable, "-m", "recommender", "import", file, "--project", str(project)]
    command += ["--data-dir", file.with_name("data"), *["--control", "answer"] * (target.kind == "region")]
    environment = os.environ | server.environment
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment))[1] / 1000


def row(server, dataset, anchoring, size):
    target, stream = dataset.target, varied(dataset.entries)
    labelled = list(islice(stream, size))
    imported = command_line(server, target, labelled)
    studio = medians(InLabelStudio(f"{server.url}/label-studio", target), labelled, stream)
    inception = anchoring and medians(InInception(f"{server.url}/inception", target, anchoring), labelled, stream)
    # The labelled items are encoded once for all interfaces. Those that are timed are new to each.
    folder = server.log.with_name(f"python {size}")
    folder.mkdir()
    (folder / "vectors.db").symlink_to(server.log.with_name("data") / "vectors.db")
    with (annotator := InPython(target, folder)).recommender:
        python = medians(annotator, labelled, stream)
    calls = ([timed(sentence_transformer().encode, text_of(one))[1] for one in some] for some in unseen(stream))
    return studio, inception or "", python, ", ".join(f"{np.median(some):.0f}" for some in calls), imported


def run(options):
    print("Median ms from an edit to the next suggestion, on a short and on a long text.\n")
    print_row(
        "Task", "Labelled", "Label Studio", "INCEpTION", "Python", "One sentence-transformers call", "`import`, s"
    )
    for kind, (name, anchoring) in KINDS.items():
        for size in options.sizes if name in (options.names or [name]) else ():
            with fresh_server() as server:
                print_row(kind, f"{size:,}", *row(server, read(options, name), anchoring, size))
