"""Finishes many simulated projects, and counts those whose written labels are more often wrong than the bound says.

Each goes through the real `connect`, `plan` and `finish` commands, against a Label Studio that lives in memory. Tasks
arrive in three batches. The base answers anew at each call, and is mostly wrong on a quarter of the items. People flag,
skip and delete such hard items, and no others. The lead previews after every round, and writes whenever there is
anything to write. A project counts as over its bound if it is so after any write.
"""

import os
import random
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from typer.testing import CliRunner

from benchmarks.harness import arguments, cached_encoders, print_row
from benchmarks.items import label_of, read, text_of
from recommender.bases.python import PythonSettings
from recommender.cli import app
from recommender.errors import RemoteError
from recommender.projects.installation import Installation
from recommender.remote import Remote
from tests.support.label_studio import choices, config_of
from tests.support.studio_api import ANNOTATOR, StudioApi

BATCHES, LABELLED_AT_FIRST, LABELLED_EACH_ROUND = (150, 350, 300), 30, 15
# For each kind of team, what becomes of a hard item in the queue.
HABITS = [
    {"flag": 0.9, "answer": 0.1},
    {"flag": 0.8, "skip": 0.05, "delete": 0.05, "answer": 0.1},
    {"flag": 0.3, "skip": 0.05, "answer": 0.65},
    {"flag": 0.2, "delete": 0.7, "answer": 0.1},
]


def is_hard(text):
    return zlib.crc32(text.encode()) % 4 == 0


def command(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


class Team:
    def __init__(self, entries, seed):
        self.draw, self.habits = random.Random(seed), HABITS[seed % len(HABITS)]
        self.truth = dict(self.draw.sample([*{text_of(e): label_of(e) for e in entries}.items()], sum(BATCHES)))
        self.labels = sorted({*self.truth.values()})
        self.studio, self.texts, self.seen = StudioApi(config_of(choices(self.labels))), {}, set()

    def base(self, text):
        is_wrong = self.draw.random() < (0.8 if is_hard(text) else 0.03)
        return self.draw.choice(self.labels) if is_wrong else self.truth[text]

    def call(self, method, path, *, json=None, params=None):
        status, reply = self.studio.call(method, path, json, params)
        if status != 200:
            raise RemoteError(f"answered {status}", status)
        return reply

    def add(self, count):
        texts = list(self.truth)[len(self.texts) :][:count]
        self.texts |= zip(self.studio.add(texts), texts, strict=True)

    def label(self, count):
        """Annotators work outside the queue, and prefer easy items."""
        queue = set(self.studio.queue())
        free = [task for task in self.studio.tasks if task not in queue and not self.studio.on(task, "annotations")]
        for task in sorted(free, key=lambda task: self.draw.random() + is_hard(self.texts[task]))[:count]:
            self.studio.submit(task, self.truth[self.texts[task]], by=ANNOTATOR)

    def answer_queue(self):
        for task in (task for task in self.studio.queue() if task not in self.seen):
            self.seen.add(task)
            text = self.texts[task]
            [fate] = self.draw.choices([*self.habits], [*self.habits.values()]) if is_hard(text) else ["answer"]
            if fate == "delete":
                del self.studio.tasks[task]
            elif fate == "skip":
                self.studio.submit(task, None, was_cancelled=True)
            else:
                if fate == "flag":
                    self.studio.submit(task, self.draw.choice(self.labels), by=ANNOTATOR, flag=True)
                self.studio.submit(task, self.truth[text])

    def true_error(self):
        """The number of machine labels, and the share of them that is wrong."""
        written = self.studio.machine_labels()
        wrong = sum(label != self.truth[self.texts[task]] for task, label in written.items())
        return len(written), wrong / max(len(written), 1)

    def finish(self, bound):
        """The outcome of each write."""
        connect = ["connect", "label-studio", "http://studio.test", "--project", 1, "--token", "none"]
        for number, count in enumerate(BATCHES):
            self.add(count)
            self.label(LABELLED_EACH_ROUND if number else LABELLED_AT_FIRST)
            # Connecting again does what a running server does after an import.
            command(*connect, "--expert", "expert@example.com", "--budget", "25%")
            if number == len(BATCHES) - 1:
                command("plan", "--audit-share", 0.2)
            self.answer_queue()
        for _ in range(3):
            if "\n0 of " not in command("finish", "--max-error", bound):
                command("finish", "--max-error", bound, "--write")
                yield self.true_error()
            self.label(LABELLED_EACH_ROUND)


def run_project(entries, seed, bound, encoders):
    team = Team(entries, seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.object(Remote, "call", team.call),
        patch.object(Installation, "encoders_of", lambda *_: encoders),
        patch("recommender.bases.python.resolve", lambda _: team.base),
        patch.object(PythonSettings, "lifetime", 0),
        patch.dict(os.environ, RECOMMENDER_TOKEN="none"),
    ):
        Path("recommender.toml").write_text('[recommenders.default]\nbase = { kind = "python", object = "team:base" }')
        Installation(Path("recommender-data"), create=True).database.close()
        return list(team.finish(bound))


def main():
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="*", default=["trec:0.1", "sst5:0.15"], help="NAME:BOUND")
    parser.add_argument("--projects", type=int, default=100, help="for each data set")
    options = parser.parse_args()
    options.cache = options.cache.absolute()
    print_row("Data", "Bound", "Projects", "Wrote labels", "Over the bound", "Machine labels", "Their true error %")
    for name, bound in (one.split(":") for one in options.names):
        entries, encoders = read(options, name).entries[:2000], cached_encoders(options)
        projects = [run_project(entries, seed, bound, encoders) for seed in range(options.projects)]
        last = [writes[-1] for writes in projects if writes]
        over = sum(any(error > float(bound) for _, error in writes) for writes in projects)
        count = sum(count for count, _ in last)
        error = 100 * sum(count * error for count, error in last) / max(count, 1)
        print_row(name, bound, len(projects), len(last), over, count / max(len(last), 1), error)


if __name__ == "__main__":
    main()
