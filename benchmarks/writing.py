"""Descriptions, word segmentation and paraphrases: their scores, DART's sampler, and their time at 1,000 and 40,000."""

import random
from dataclasses import replace

import numpy as np
import sacrebleu

from benchmarks.harness import arguments, print_row, timed
from benchmarks.items import read
from recommender.config import Settings
from recommender.evaluation.simulation import spend
from recommender.learning.writing.paraphrases import Paraphraser
from recommender.projects.offline import OfflineProject
from recommender.suggesting.finding import Question


def suggested(project, entries):
    project.fit()
    replies = project.replies(
        [
            Question.before(replace(one, document=replace(one.document, key=f"t{one.key}")), project.target)
            for one in entries
        ]
    )
    return [reply.advice[0].label if reply.advice else "" for reply in replies]


def bleu(texts, entries):
    references = [entry.marks[0].labels for entry in entries]
    columns = [[some[i] if i < len(some) else None for some in references] for i in range(max(map(len, references)))]
    return sacrebleu.corpus_bleu(texts, columns, force=True).score


def descriptions(options):
    train, test = read(options, "e2e"), read(options, "e2e_test").entries
    print_row("e2e items", "Preset", "BLEU", "Wrong name %")
    for count, preset in ((count, preset) for count in (200, 1000) for preset in ("default", "paper")):
        with OfflineProject(Settings.model_validate({"preset": preset}), train.target) as project:
            project.add(train.entries[:count])
            texts = suggested(project, test)
        names = [entry.document.texts["text"].partition("]")[0].removeprefix("name[") for entry in test]
        print_row(
            count,
            preset,
            bleu(texts, test),
            100 * float(np.mean([n not in t for n, t in zip(names, texts, strict=True)])),
        )


def sampler(options):
    print_row("Data", "Order", "BLEU after 300 of 1,500, mean of three pools")
    for name in ("e2e", "weather"):
        train, test = read(options, name), read(options, f"{name}_test").entries[:300]
        for sampling in ("random", "dart", "exp-gn"):
            scores = []
            for seed in range(3):
                with OfflineProject(
                    Settings(sampling=sampling, bi_weighting=sampling == "exp-gn"), train.target
                ) as project:
                    spend(project, random.Random(seed).sample(train.entries, 1500), [300], scored=False)
                    scores.append(bleu(suggested(project, test), test))
            print_row(name, sampling, float(np.mean(scores)))


def segmentation(options):
    print_row("Data", "Items", "Preset", "Words right %")
    for name, count in (("hyphenation_nl", 200), ("hyphenation_nl", 2000), ("compounds_da", 2000)):
        data = read(options, name)
        for preset in ("default", "paper"):
            with OfflineProject(Settings.model_validate({"preset": preset}), data.target) as project:
                project.add(data.entries[:count])
                pairs = zip(suggested(project, data.entries[-1000:]), data.entries[-1000:], strict=True)
                print_row(
                    name, count, preset, 100 * float(np.mean([text in entry.marks[0].labels for text, entry in pairs]))
                )


def paraphrases(options):
    """Learns from the first half, and is scored on the second."""
    data, half = read(options, "swords"), 537
    with OfflineProject(Settings(), data.target) as project:
        project.add(data.entries[:half])
        project.fit()
        examples = [project.online.task.examples("", entry)[0] for entry in data.entries[half:]]
        proposer, rankings = Paraphraser(Settings()), {}
        proposer.is_ready(wait=True)
        for example in examples:
            found = [(one.text, one.features) for one in proposer.propose(example.unit, (), ())]
            orders = {
                "WordNet": [
                    (3 * f["synonym"] + f["related"], text) for text, f in found if f["synonym"] or f["related"]
                ],
                "Language model": [(f["means the same"], text) for text, f in found if f["drawn"] and f["lemma"]],
                "Vote": [(f["fits"], text) for text, f in found if f["votes"]],
                "Learnt": [(score, text) for text, score in project.online.learner.suggest([example.unit])[0].ranked],
            }
            for name, order in orders.items():
                hits = [proposer.worth(text, example.labels) for _, text in sorted(order, reverse=True)[:10]]
                rankings.setdefault(name, []).append((sum(hits[:1]), sum(hits) / min(len(example.labels), 10)))
    print_row("swords", "Precision at 1", "Recall at 10")
    for name, rows in rankings.items():
        print_row(name, *map(float, 100 * np.mean(rows, 0)))


def scale(options):
    print_row("Data", "ms at 1,000", "ms at 40,000", "Ratio")
    for name in ("e2e", "compounds_da", "swords"):
        data, times = read(options, name), []
        for count in (1000, 40_000):
            # A set that is too small is repeated, with a number after each text.
            entries = []
            for number in range(count):
                entry, suffix = data.entries[number % (len(data.entries) - 60)], f" {number}" * (name == "swords")
                document = replace(
                    entry.document, key=str(number), texts={"text": entry.document.texts["text"] + suffix}
                )
                entries.append(replace(entry, key=str(number), document=document))
            with OfflineProject(Settings(), data.target) as project:
                project.add(entries)
                project.fit()
                asked = data.entries[-60:-30] if count == 1000 else data.entries[-30:]
                times.append(float(np.median([timed(suggested, project, [entry])[1] for entry in asked])))
        print_row(name, *times, times[1] / times[0])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (descriptions, segmentation, paraphrases, sampler, scale)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for part in (options := parser.parse_args()).parts:
        parts[part](options)
