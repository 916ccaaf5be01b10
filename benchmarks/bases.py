"""Wraps real models, and two made-up ones, and compares the gate with its parts over 1,000 items."""

import random

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import read
from recommender.bases.sklearn import tfidf_pipeline
from recommender.config import Settings
from recommender.evaluation.simulation import replay
from recommender.learning.learner import BASE_ALONE, MEMORY_ALONE
from recommender.projects.offline import OfflineProject
from recommender.tasks.scoring import total


def pairs(dataset):
    return {entry.document.texts["text"]: entry.marks[0].labels[0] for entry in dataset.entries}


def oracle(dataset, skill):
    """Knows the true label `skill` of the time, and otherwise draws any."""
    truth, labels = pairs(dataset), [label.value for label in dataset.target.labels]

    def answer(text):
        draw = random.Random(text)
        return truth[text] if draw.random() < skill else draw.choice(labels)

    return {"kind": "python", "object": answer}


def fitted_elsewhere(dataset):
    """On the file's last 1,000 items, which are not replayed."""
    return {"kind": "sklearn", "estimator": tfidf_pipeline().fit(*zip(*[*pairs(dataset).items()][-1000:], strict=True))}


def gazetteer(dataset, folder):
    """The names in the sentences that are not replayed."""
    terms = {
        (entry.document.texts["text"][slice(*mark.span)].replace('"', ""), mark.labels[0])
        for entry in dataset.entries[1000:]
        for mark in entry.marks
        if mark.span
    }
    (folder / "terms.tsv").write_text(
        "".join(f"{term}\t{label}\n" for term, label in [("term", "label"), *sorted(terms)])
    )
    return {"kind": "gazetteer", "path": folder / "terms.tsv", "match_case": True}


def cases(options):
    def hub(model):
        return lambda dataset: {"kind": "transformers", "model": model}

    def llm(**settings):
        return lambda dataset: {"kind": "llm", "url": options.llm, "model": "any", **settings}

    single = {
        "bert-ner": ("wnut17", hub("dslim/bert-base-NER")),
        "distilbert-sst2": ("sst5", hub("distilbert/distilbert-base-uncased-finetuned-sst-2-english")),
        "tfidf": ("trec", fitted_elsewhere),
        "spacy": ("wikigold", lambda dataset: {"kind": "spacy", "model": options.spacy}),
        "gazetteer": ("wikigold", lambda dataset: gazetteer(dataset, options.cache)),
        "llm": ("trec", llm()),
        "llm-few-shot": ("trec", llm(examples=3)),
        "tfidf-refitted": ("trec", lambda dataset: {"kind": "sklearn"}),
        "finetune": ("trec", lambda dataset: {"kind": "finetune"}),
        "remote": ("trec", lambda dataset: {"kind": options.remote[0], "url": options.remote[1], "train": True}),
        "random": ("trec", lambda dataset: oracle(dataset, 0)),
        "nearly-perfect": ("trec", lambda dataset: oracle(dataset, 0.98)),
    }

    def together(data, *names):
        return data, lambda dataset: [single[name][1](dataset) for name in names]

    return single | {
        "several-trec": together("trec", "tfidf", "random"),
        "several-with-nearly-perfect": together("trec", "tfidf", "random", "nearly-perfect"),
        "several-wikigold": together("wikigold", "gazetteer", "spacy", "bert-ner"),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="+", help="the cases to run")
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--skip-paper", action="store_true")
    parser.add_argument("--spacy", default="en_core_web_sm")
    parser.add_argument("--llm", help="the URL of an OpenAI-compatible server, ending in /v1")
    parser.add_argument("--remote", nargs=2, metavar=("KIND", "URL"))
    options = parser.parse_args()
    encoders = cached_encoders(options)
    print_row("Base", "Data", "Base alone", "Memory alone", "Best constant λ", "Paper", "Default", "Fewer corrections")
    for name in options.names:
        data, make = cases(options)[name]
        dataset = read(options, data)
        base, runs = make(dataset), []
        for preset in ("default",) if options.skip_paper else ("default", "paper"):
            settings = Settings.model_validate({"base": base, "preset": preset})
            with OfflineProject(settings, dataset.target, encoders=encoders) as project:
                runs.append(replay(project, dataset.entries[: options.items]))
        paper = "" if options.skip_paper else total(runs[1].combined).score
        ours, blends = total(runs[0].combined), {weight: total(some) for weight, some in runs[0].blends.items()}
        others = blends[BASE_ALONE], blends[MEMORY_ALONE], blends[runs[0].best_weight]
        cut = 1 - ours.corrections / max(blends[BASE_ALONE].corrections, 1)
        print_row(name, data, *(one.score for one in others), paper, ours.score, f"{cut:.0%}")


if __name__ == "__main__":
    main()
