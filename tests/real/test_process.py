"""`recommender serve` under gunicorn."""

import sqlite3
import threading
from contextlib import closing, suppress

import psutil
import pytest
import requests

from recommender.encoders.catalogue import ENGLISH
from tests.support.client import wait_until
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.marked import ENTITIES, Marked
from tests.support.process import TOKEN, Recommender
from tests.support.tickets import LABELS, TICKETS, UNSEEN, disguised

CONFIG = config_of(choices(["K0", "K1", "K2"]))


def test_every_acknowledged_label_survives_kill_9(tmp_path):
    stream = [(f"{text} (ticket {n})", label) for n in range(50) for text, label in disguised(TICKETS)]
    submitted, trained = [], []

    def annotate(send, acknowledged):
        with suppress(requests.RequestException):
            for example in stream:
                send(example)
                acknowledged.append(example)

    with Recommender(tmp_path) as server:
        studio, inception = LabelStudio(server.url, CONFIG, 1), Inception(server.url, project=1)
        versions = {studio.setup()["model_version"]}
        work = [
            (lambda example: (studio.submit(*example), versions.add(studio.setup()["model_version"])), submitted),
            (lambda example: inception.train(inception.document([*trained, example], 0)), trained),
        ]
        annotators = [threading.Thread(target=annotate, args=job) for job in work]
        for annotator in annotators:
            annotator.start()
        wait_until(lambda: len(submitted) > 60 and len(trained) > 30)
        server.kill()
        for annotator in annotators:
            annotator.join()
    assert len(submitted) < len(stream)

    with Recommender(tmp_path) as server:
        studio.url, inception.url = f"{server.url}/label-studio", f"{server.url}/inception"
        studio.settle()
        inception.settle()
        for (_, label), prediction in zip(submitted, studio.predict_all([text for text, _ in submitted]), strict=True):
            assert f"The same text was labelled {label}" in prediction.explanation
        suggested = inception.predict(inception.document([text for text, _ in trained], 1))
        for text, label in trained:
            assert f"The same text was labelled {label}" in suggested[text][0].explanation
        assert [(text, studio.predict(text).label) for text, _ in UNSEEN] == disguised(UNSEEN)
        studio.submit(*disguised(UNSEEN)[0])
        assert studio.setup()["model_version"] not in versions


def test_a_restart_changes_no_suggestion_even_with_damaged_snapshots_and_vectors(tmp_path):
    def score():
        with Recommender(tmp_path) as server:
            studio.url = f"{server.url}/label-studio"
            studio.predict(UNSEEN[1][0])
            studio.settle()
            return studio.predict("Why is there a fee for shipping?").score

    with Recommender(tmp_path) as server:
        studio = LabelStudio(server.url, CONFIG).teach(disguised(TICKETS))
        before = studio.predict("Why is there a fee for shipping?").score
    assert score() == pytest.approx(before, abs=0.002)

    with closing(sqlite3.connect(tmp_path / "data/recommender.db")) as database, database:
        [(body,)] = database.execute("SELECT body FROM snapshots")
        database.execute("UPDATE snapshots SET body = ?", [body[:20_000] + bytes(30_000) + body[50_000:]])
    with closing(sqlite3.connect(tmp_path / "data/vectors.db")) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(length(vector)) WHERE key > x'80'")
    assert score() == pytest.approx(before, abs=0.002)

    for path in tmp_path.glob("data/vectors.db*"):
        path.write_bytes(b"no database" * 1000)
    assert score() == pytest.approx(before, abs=0.002)


def test_commands_find_the_port_that_the_server_was_started_on(server, command, tmp_path):
    (tmp_path / "data").symlink_to(server.log.parent / "data")
    assert f"{server.url}/label-studio\n" in command("urls")
    command("manifest", "out")
    assert server.url in (tmp_path / "out/openapi.json").read_text()


def test_it_is_not_ready_while_its_disk_is_full(tmp_path):
    with Recommender(tmp_path) as server:
        studio, [worker] = LabelStudio(server.url, CONFIG), psutil.Process(server.child.pid).children()
        studio.teach(disguised(TICKETS[:1]))
        # To the server, a limit on the size of its files is a full disk.
        worker.rlimit(psutil.RLIMIT_FSIZE, (1, psutil.RLIM_INFINITY))
        wait_until(lambda: "disk is full" in requests.get(f"{server.origin}/ready").text)
        assert requests.get(f"{server.origin}/ready").status_code == 503
        with pytest.raises(AssertionError, match="Nothing was stored"):
            studio.submit(*disguised(TICKETS)[1])
        worker.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        wait_until(lambda: requests.get(f"{server.origin}/ready").ok)
        studio.submit(*disguised(TICKETS)[1])


def test_labels_are_kept_while_the_encoder_is_missing(tmp_path):
    with Recommender(tmp_path, config=f'[recommenders.default]\nencoder = "{tmp_path}"') as server:
        studio = LabelStudio(server.url, CONFIG)
        refusal = requests.post(f"{studio.url}/predict", json=studio.predict_body(["Hello", "Good day"]))
        assert refusal.status_code == 503
        assert "could not be prepared" in refusal.text
        studio.teach([(UNSEEN[0][0], "K2")])
        assert "the encoder could not be fetched" in studio.predict("You billed my card twice.").explanation
    with Recommender(tmp_path) as server:
        studio.url = f"{server.url}/label-studio"
        assert "The same text was labelled K2" in studio.predict(UNSEEN[0][0]).explanation


def test_the_log_shows_no_token(server):
    studio = LabelStudio(server.url, config_of(choices(LABELS))).teach(TICKETS[:2])
    studio.setup()
    requests.post(f"{studio.url}/webhook", '{"project": {"token": "project-secret"')
    requests.get(f"{server.origin}/t/mistyped-secret/default/inception/health")
    log = server.log.read_text()
    assert "Refused /t/…/default/label-studio/webhook" in log
    assert TOKEN not in log
    assert "secret" not in log


def test_the_memory_answers_until_the_first_model_has_arrived(tmp_path):
    models, config = tmp_path / "models", f'[recommenders.default]\nencoder = "{ENGLISH[1].name}"'
    with Recommender(tmp_path, config=config, environment={"RECOMMENDER_CACHE_DIR": str(models)}) as server:
        assert not models.exists()
        studio, tagger = (
            LabelStudio(server.url, CONFIG),
            Inception(server.url, ENTITIES, layer="Entity", anchoring="tokens"),
        )
        for text, label in disguised(TICKETS):
            studio.submit(text, label)
        early = studio.predict("My parcel has not arrived after three weeks.")
        assert (early.label, studio.is_learning()) == ("K1", True)
        assert early.explanation.endswith("because the encoder is still being fetched.")
        tagger.train(tagger.document([Marked("[Anna|PER] sang.")], 0))
        assert tagger.predict(tagger.document(["Then Anna left."], 1))["Anna"][0].label == "PER"

        studio.settle()
        assert [(text, studio.predict(text).label) for text, _ in UNSEEN] == disguised(UNSEEN)
        assert "fetched" not in studio.predict(UNSEEN[0][0]).explanation
        assert len([*models.iterdir()]) == 1
        assert f"{ENGLISH[1].name} is ready" in server.log.read_text()
