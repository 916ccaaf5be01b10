"""Times the labelling of a file, as `predict` does it, beside the encoder alone on the same texts."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import arguments, print_row
from benchmarks.items import label_of, read, text_of
from recommender.domain.units import Unit, portions
from recommender.projects.offline import shared_encoders

_TAUGHT, _FEW = 300, 10


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def seconds_of_predict(folder, texts):
    write(folder / "in.csv", [["text"], *([text] for text in texts)])
    command, start = [sys.executable, "-m", "recommender", "predict", "in.csv", "out.csv"], time.perf_counter()
    subprocess.run([*command, "--train", "train.csv"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--name", default="banking77")
    parser.add_argument("--items", type=int, default=4000)
    options = parser.parse_args()
    entries = read(options, options.name).entries
    texts = [text_of(one) for one in entries[_TAUGHT:][: options.items + _FEW]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "train.csv", [["text", "label"], *((text_of(one), label_of(one)) for one in entries[:_TAUGHT])])
        starting, whole = seconds_of_predict(folder, texts[:_FEW]), seconds_of_predict(folder, texts)
        encoder, start = shared_encoders(folder / "vectors.db").get("english"), time.perf_counter()
        for some in portions(map(Unit.of, texts[_FEW:]), most=256):
            encoder.encode([unit.context for unit in some])
        alone = time.perf_counter() - start
    print_row("Starting and learning, s", "Labelling, s", "The encoder alone, s", "Share of its speed, %")
    print_row(starting, whole - starting, alone, 100 * alone / (whole - starting))
