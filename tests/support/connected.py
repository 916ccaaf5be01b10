"""A project that is connected to the stand-in for Label Studio's API, and driven through the commands."""

import json

from recommender.store.certificates import latest_certificate
from recommender.store.directory import connected_logs
from tests.support.tickets import many


class Connected:
    def __init__(self, studio, origin, command, installation):
        self.studio, self.origin, self.command, self.installation = studio, origin, command, installation
        self.truth = {}

    def add(self, count):
        items = many(len(self.truth) + count)[len(self.truth) :]
        self.truth |= zip(self.studio.add(text for text, _ in items), (label for _, label in items), strict=True)
        return self

    def connect(self, *options):
        return self.command("connect", "label-studio", self.origin, "--project", 1, "--token", "any", *options)

    def answer(self, tasks):
        for task in tasks:
            self.studio.submit(task, self.truth[task])

    def open_tasks(self):
        queue = set(self.studio.queue())
        return [task for task in self.studio.tasks if task not in queue and not self.studio.on(task, "annotations")]

    def finish(self, bound=0.3, *options):
        return self.command("finish", "--max-error", bound, *options)

    @property
    def certificate(self):
        return latest_certificate(connected_logs(self.installation.database)[0])

    @property
    def status(self):
        return json.loads(self.command("status", "--json"))[0]
