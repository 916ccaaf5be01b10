"""Replays every data set in rounds of 50, each scored before it is learnt, through our learner and its rivals."""

import time
from dataclasses import replace
from statistics import geometric_mean

from benchmarks import baselines
from benchmarks.annotators import at_peer
from benchmarks.harness import cached_encoders, held_out, print_row
from benchmarks.items import as_one_text, in_rounds, read
from recommender.config import Settings
from recommender.evaluation.simulation import replay
from recommender.projects.offline import OfflineProject
from recommender.tasks.kinds import task_for
from recommender.tasks.scoring import answers_of_marks, total

_SPLITS = ("dev", "test")
_HEADLINES = {
    "Corrections": ("sst5", "imdb", "trec", "banking77", "wn18rr", "freebase"),
    "1 − F1": ("wikigold", "wnut17", "germeval2014", "ud_en_ewt_pos"),
}


def score_of(answers, entries, target):
    pairs = zip(answers, entries, strict=True)
    return total(task_for(target).tally(some, answers_of_marks(entry.marks, target)) for some, entry in pairs).score


def refitted(model, entries):
    first, *later = in_rounds(entries)
    answers = [set() for _ in first]
    for some in later:
        answers += model(entries[: len(answers)], some)
    return answers


def at_backend(annotator, entries, pause):
    answers = []
    for some in in_rounds(entries):
        answers += [{(None, None, label)} if label else set() for label in annotator.labels(some)]
        if len(answers) < len(entries):
            annotator.submit(some)
            time.sleep(pause)
            annotator.client.settle()
    return answers


def rivals(dataset, options):
    target, entries = dataset.target, dataset.entries[: options.items]
    if target.kind == "span":
        yield "CRF", score_of(refitted(baselines.crf, entries), entries, target)
    elif task_for(target).measure == "accuracy":
        yield "TF-IDF", score_of(refitted(baselines.tfidf, entries), entries, target)
        single = as_one_text(replace(dataset, entries=entries))
        for name, platform, url in options.peer:
            answers = at_backend(at_peer(platform, url, single.target), single.entries, options.pause)
            yield name, score_of(answers, entries, target)


def run(options):
    files = sorted(path.name.removesuffix(".jsonl.gz") for path in options.data.glob("*.jsonl.gz"))
    ratios = {}
    print_row("Data", "Measure", "Score", "Flagged %", "Score of the others", "Afterwards", "Rivals", "Errors ÷ best's")
    for name in options.names or [name for name in files if not name.endswith(_SPLITS)]:
        dataset = read(options, name)
        with OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
            ours = replay(project, dataset.entries[: options.items], weights=(), improve=not options.light)
            splits = {
                split: held_out(project, read(options, f"{name}_{split}").entries[: options.items]).score
                for split in _SPLITS
                if f"{name}_{split}" in files
            }
        score, theirs = total(ours.combined).score, dict(rivals(dataset, options))
        others, share = ours.unflagged, 100 * ours.flagged.items / (ours.flagged + ours.unflagged).items
        if theirs:
            ratios[name] = (100 - score) / (100 - max(theirs.values()))
        lists = (", ".join(f"{key} {value:.1f}" for key, value in some.items()) for some in (splits, theirs))
        ratio = f"{ratios[name]:.3f}" if theirs else ""
        print_row(name, project.task.measure, score, share, others.score, *lists, ratio)
    for what, names in _HEADLINES.items():
        if ratios.keys() >= set(names):
            print(f"{what} against the best rival, geometric mean: {geometric_mean(map(ratios.get, names)):.3f}")
