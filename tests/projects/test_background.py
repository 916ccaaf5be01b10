import threading

import pytest

from recommender.projects.background import Background
from tests.support.client import wait_until


@pytest.fixture
def background():
    background = Background()
    yield background
    background.stop()


def test_jobs_that_pile_up_merge(background):
    started, release, runs = threading.Event(), threading.Event(), []
    background.submit("other", lambda: started.set() or release.wait(30))
    started.wait(30)
    for number in range(5):
        background.submit("fit", lambda number=number: not runs.append(number))
    release.set()
    wait_until(lambda: not background.busy_with())
    assert runs == [4]


def test_a_long_job_takes_turns_with_others(background):
    done = threading.Event()
    background.submit("long", lambda: done.wait(0.01))
    background.submit("short", lambda: not done.set())
    wait_until(lambda: not background.busy_with())
    assert done.is_set()


def test_a_failure_is_logged_and_later_jobs_still_run(background, caplog):
    done = threading.Event()
    background.submit("failing", lambda: 1 / 0)
    background.submit("next", lambda: not done.set())
    assert done.wait(30)
    assert "ZeroDivisionError" in caplog.text
