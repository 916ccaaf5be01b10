"""Kills replicas under load, or holds many projects under the cap on memory while it times health and webhooks."""

import argparse
import json
import random
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import requests

from benchmarks.harness import fresh_server, peak_megabytes, print_row, timed
from recommender.domain.documents import Document, Entry, Mark
from recommender.domain.limits import MEGABYTE
from recommender.projects.installation import Installation
from recommender.store.directory import logs_where
from recommender.store.pool import Pool
from tests.support.cluster import CONFIG, survive
from tests.support.inception import Inception, xmi_of
from tests.support.label_studio import LabelStudio
from tests.support.postgres import Postgres
from tests.support.tickets import many


def kill():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        count = survive(Path(folder), postgres, workspaces=5, annotators=20, labels=5000, kills=4)
    print(f"{count:,} labels are there exactly once, and the replicas agree.")


def load():
    items, draw = many(400), random.Random(0)
    with fresh_server() as server:
        projects = [LabelStudio(server.url, CONFIG) for _ in range(200)]
        for project in projects:
            tasks = [(project.task(text), label) for text, label in draw.sample(items, 250)]
            annotated = [task | {"annotations": [project.annotation(task, label)]} for task, label in tasks]
            project.post("train", {"project": project.key, "label_config": CONFIG, "annotations": annotated})
        projects[0].settle()
        [worker] = psutil.Process(server.child.pid).children()

        def cycle(project):
            text, label = draw.choice(items)
            times = timed(project.submit, text, label)[1], timed(project.is_learning)[1]
            project.setup()
            project.predict(text + "?")
            return times

        print_row("Requests", "Resident MB")
        times = []
        for tenth in range(1, 11):
            with ThreadPoolExecutor(4) as pool:
                times += pool.map(cycle, draw.choices(projects, k=1250))
            print_row(5000 * tenth, worker.memory_info().rss / 1e6)
        print_row("99.9th percentile ms of webhooks and of health", *map(float, np.percentile(times, 99.9, axis=0)))
        for what, body in {
            "Deep JSON": "[" * 10**7,
            "Deep XML": json.dumps({"project": "1.1", "schema": "<a>" * 10**6}),
        }.items():
            reply, duration = timed(requests.post, f"{projects[0].url}/setup", body)
            print_row(what, reply.status_code, duration)
        with socket.create_connection(("127.0.0.1", int(server.origin.rpartition(":")[2]))) as raw:
            path = projects[0].url.removeprefix(server.origin)
            raw.sendall(f"POST {path}/webhook HTTP/1.1\r\nHost: x\r\nContent-Length: {2 * 1024**3}\r\n\r\n".encode())
            reply, duration = timed(raw.recv, 12)
            print_row("2 GB", reply.split()[1].decode(), duration)
        print(f"Peak memory: {peak_megabytes(server):,.0f} MB")


def bodies():
    """Bodies just under each limit, with the server's memory capped, while another project sends webhooks."""
    with fresh_server() as server, ThreadPoolExecutor(1) as pool:
        other, studio = (LabelStudio(server.url, CONFIG).teach(many(30)) for _ in range(2))
        inception, [worker] = Inception(server.url), psutil.Process(server.child.pid).children()
        worker.rlimit(psutil.RLIMIT_DATA, (worker.memory_info().data + 1500 * MEGABYTE,) * 2)
        tasks = [studio.task(f"{text} " * 36) for text, _ in many(120_000)]
        xmi = xmi_of([many(1)[0], *(text for text, _ in many(200))])
        documents = [{"xmi": xmi, "documentId": n, "userId": "first"} for n in range(420 * MEGABYTE // len(xmi))]
        requests_to_send = {
            "An import's webhook": (f"{studio.url}/webhook", studio.event_body("TASKS_CREATED", tasks=tasks)),
            "A batch to predict": (f"{studio.url}/predict", studio.predict_body(tasks)),
            "A first train request": (f"{inception.url}/train", inception.train_body(documents)),
            "The next one": (f"{inception.url}/train", inception.train_body(documents)),
            "1 GB in chunks": (f"{studio.url}/webhook", None),
        }
        print_row("Request", "MB", "Status", "Seconds", "Peak memory added, MB", "Worst webhook of another project, ms")
        for what, (url, message) in requests_to_send.items():
            body = json.dumps(message).encode() if message else iter([b" " * MEGABYTE] * 1024)
            Path(f"/proc/{worker.pid}/clear_refs").write_text("5")
            before, sent, waits = peak_megabytes(server), pool.submit(timed, requests.post, url, body), []
            while not sent.done():
                waits.append(timed(other.submit, *many(1)[0])[1])
                time.sleep(0.1)
            (reply, duration), size = sent.result(), len(body) // MEGABYTE if message else 1024
            print_row(what, size, reply.status_code, duration / 1000, peak_megabytes(server) - before, max(waits))


def dashboard():
    """The first visit starts a review in the background, so the later ones compete with it."""
    with fresh_server() as server, closing(Installation(server.log.parent / "data")) as installation:
        LabelStudio(server.url, CONFIG).setup()
        [log], browser = logs_where(installation.database), requests.Session()
        documents = [(Document(str(n), {"$text": text}), label) for n, (text, label) in enumerate(many(100_000))]
        Pool(log, ()).register([Entry(one.key, one, ()) for one, _ in documents])
        log.record(
            [Entry(one.key, one, (Mark("topic", (label,)),), str(n % 5)) for n, (one, label) in enumerate(documents)]
        )
        browser.post(
            f"{server.origin}/dashboard/sign-in", {"token": installation.workspaces.rotate("default", "admin_hash")}
        )
        for path in ("", f"projects/{log.uid}"):
            replies = [(time.sleep(2), timed(browser.get, f"{server.origin}/dashboard/{path}"))[1] for _ in range(7)]
            assert "100,000" in replies[-1][0].text
            print_row(
                "Project" if path else "Overview",
                "median and worst ms",
                *map(float, np.percentile([one[1] for one in replies], [50, 100])),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["kill", "load", "bodies", "dashboard"])
    {"kill": kill, "load": load, "bodies": bodies, "dashboard": dashboard}[parser.parse_args().part]()
