"""Replicas and a worker on one PostgreSQL database, with annotators who resend what was not acknowledged."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import requests

from recommender.projects.installation import open_database
from recommender.store.directory import logs_where
from recommender.store.workspaces import Workspaces
from tests.support.client import wait_until
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.process import Recommender
from tests.support.tickets import LABELS, MIXED, UNSEEN, many

CONFIG = config_of(choices(LABELS))


class Worker:
    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment

    def __enter__(self):
        with (self.folder / "worker.log").open("a") as log:
            command = [sys.executable, "-m", "recommender", "worker", "--data-dir", "worker"]
            self.child = subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment, stderr=log)
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.child.send_signal(signal.SIGKILL)
        self.child.wait()


def survive(folder, postgres, *, workspaces, annotators, labels, kills):
    """Kills processes at random, and restarts the database once. Returns the number of labels that were checked."""
    environment = {"RECOMMENDER_DATABASE_URL": postgres.new_database(), "RECOMMENDER_SECRET": "shared"}
    database = open_database(environment["RECOMMENDER_DATABASE_URL"])
    teams, tokens, draw = Workspaces(database), [], random.Random(0)
    for number in range(workspaces):
        teams.create(f"team{number}", ["default"])
        tokens.append(teams.rotate(f"team{number}", "token_hash"))
    items, done, lock = list(enumerate(many(labels), 1)), [], threading.Lock()

    with ExitStack() as stack:
        for name in "ab":
            (folder / name).mkdir()
        replicas = [Recommender(folder / name, config="workers = true", environment=environment) for name in "ab"]
        processes = [stack.enter_context(one) for one in (*replicas, Worker(folder / "a", environment))]

        def client(replica, number):
            return LabelStudio(f"{replica.origin}/t/{tokens[number % workspaces]}/default", CONFIG, 1)

        def annotate(first):
            for number, (text, label) in items[first::annotators]:
                # Keep pace with the kills, so that each one meets labels in flight.
                wait_until(lambda: len(done) <= allowed[0], seconds=600)
                task = {"id": number, "data": {"text": text}}

                def send(task=task, label=label, number=number):
                    with suppress(AssertionError, requests.RequestException):
                        return client(random.choice(replicas), number).submit(task, label, id=number)

                wait_until(send, seconds=600)
                with lock:
                    done.append(number)

        allowed = [0]
        with ThreadPoolExecutor(annotators) as pool:
            running = pool.map(annotate, range(annotators))
            try:
                for step, victim in enumerate([postgres, *(draw.sample(processes * kills, kills))], 1):
                    allowed[0] = labels * step // (kills + 2)
                    wait_until(lambda: len(done) > allowed[0] - labels // (kills + 2) // 2, seconds=600)
                    if victim is postgres:
                        postgres.stop()
                        wait_until(lambda: requests.get(f"{replicas[0].origin}/ready").status_code == 503)
                        postgres.start()
                        # A worker ends when it loses the database, and its supervisor starts it again.
                        victim = processes[2]
                    victim.kill()
                    time.sleep(draw.random())
                    victim.__enter__()
            finally:
                allowed[0] = labels
            list(running)

        for team, log in enumerate(logs_where(database, workspace=f"team{n}")[0] for n in range(workspaces)):
            held = sorted((int(one.key), *one.entry.marks[0].labels) for one in log.changes())
            assert held == [(number, label) for number, (_, label) in items if number % workspaces == team]
            both = [client(replica, team) for replica in replicas]

            def answers(both=both):
                return [
                    [(one.label, round(one.score, 3)) for one in c.predict_all([MIXED, *dict(UNSEEN)])] for c in both
                ]

            answers()
            wait_until(lambda both=both: not any(one.is_learning() for one in both), seconds=600)
            first, second = answers()
            assert first == second
            assert log.row().fits
            both[0].submit({"id": 10**6, "data": {"text": MIXED}}, "Delivery", id=10**6)
            assert "The same text was labelled Delivery" in both[1].predict(MIXED).explanation
    database.close()
    return len(done)
