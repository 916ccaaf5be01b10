"""SetFit, which is no backend, as the offline reference: both learn a few items and are scored on 1,000 others."""

import tempfile
from contextlib import redirect_stdout
from io import StringIO

from benchmarks.harness import cached_encoders, print_row, timed
from benchmarks.items import label_of, read, text_of
from benchmarks.scores import held_out, score_of
from recommender.config import Settings
from recommender.encoders.catalogue import ENGLISH
from recommender.projects.offline import OfflineProject

_SIZES, _PAIRS_PER_ITEM = (50, 100), 20


def setfit(seen):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENGLISH[1].name)
    examples = Dataset.from_dict({"text": [*map(text_of, seen)], "label": [*map(label_of, seen)]})
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        settings = TrainingArguments(
            folder, num_iterations=_PAIRS_PER_ITEM, save_strategy="no", show_progress_bar=False, report_to="none"
        )
        Trainer(model, settings, examples).train()
    return model


def run(options):
    print_row("Data", "Labels", "Our score", "Our fit s", "SetFit's score", "Its fit s")
    for name in options.names or ("trec", "banking77"):
        dataset = read(options, name)
        asked = dataset.entries[max(_SIZES) :][: options.items]
        for size in _SIZES:
            with OfflineProject(Settings(), dataset.target, encoders=cached_encoders(options)) as project:
                project.add(dataset.entries[:size])
                ours = timed(project.fit if options.light else project.improve)[1] / 1000
                score = held_out(project, asked).score
            model, duration = timed(setfit, dataset.entries[:size])
            answers = [{(None, None, label)} for label in model.predict([*map(text_of, asked)])]
            print_row(name, size, score, ours, score_of(answers, asked, dataset.target), duration / 1000)
