"""What training a strong model costs the annotators, over Label Studio's protocol."""

import time

import numpy as np

from benchmarks.harness import arguments, fresh_server, load, peak_megabytes, print_row, timed
from benchmarks.rhythm import cpu_seconds
from tests.support.label_studio import LabelStudio, choices, config_of

_ASKED, _PAUSE = 30, 0.5


def waits(project, other, texts):
    """The ms of each suggestion, and of a webhook for another project's task."""
    for text in texts:
        time.sleep(_PAUSE)
        yield timed(project.predict, text)[1], timed(lambda: other.event("TASKS_DELETED", tasks=[{"id": 1}]))[1]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--name", default="trec")
    parser.add_argument("--items", type=int, default=1000)
    options = parser.parse_args()
    items = load(options.data, options.name)
    config, texts = config_of(choices(sorted({one["label"] for one in items}))), [one["text"] for one in items[::-1]]
    with fresh_server() as server:
        project, other = LabelStudio(server.url, config), LabelStudio(server.url, config)
        other.teach((one["text"], one["label"]) for one in items[:30])
        project.teach((one["text"], one["label"]) for one in items[: options.items])
        used, times = cpu_seconds(server), {}
        times["While it trains"] = [*waits(project, other, texts[:_ASKED])]
        assert project.health()["improving"], "The training ended too early. Give more --items."
        project.idle()
        used = cpu_seconds(server) - used
        times["Afterwards, with the strong model"] = [*waits(project, other, texts[_ASKED : 2 * _ASKED])]
        peak = peak_megabytes(server)
    with fresh_server("[recommenders.default]\nimprove = false") as server:
        project, other = LabelStudio(server.url, config), LabelStudio(server.url, config)
        project.teach((one["text"], one["label"]) for one in items[: options.items])
        times["With `improve = false`"] = [*waits(project, other, texts[:_ASKED])]
    print_row("When", "A suggestion, median ms", "The slowest webhook, ms")
    for when, some in times.items():
        print_row(when, float(np.median(some, axis=0)[0]), float(np.max(some, axis=0)[1]))
    print(f"Training took {used:.0f} CPU s. Peak memory: {peak:,.0f} MB")
