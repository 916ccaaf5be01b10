"""Scores every data set, and times every kind of task through every interface, beside baselines and running peers."""

from benchmarks import encoding, reference, scores, speed, timing
from benchmarks.harness import arguments

PARTS = {
    "scores": scores.run,
    "setfit": reference.run,
    "encoding": encoding.run,
    "edits": speed.edits,
    "growth": speed.growth,
    "timing": timing.run,
}

parser = arguments(__doc__)
parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
parser.add_argument("--names", nargs="+", help="only these data sets, in the parts that take several")
parser.add_argument("--items", type=int, default=1000, help="how many items of each data set are scored")
parser.add_argument("--light", action="store_true", help="score without the strong model")
parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10_000], help="the labelled items in `timing`")
parser.add_argument(
    "--peer",
    nargs=3,
    action="append",
    default=[],
    metavar=("NAME", "PLATFORM", "URL"),
    help="a running classifier for `label-studio` or `inception`. Its URL/health may tell whether it is `learning`",
)
parser.add_argument("--pause", type=float, default=0, help="seconds after each round, for peers that do not tell")
options = parser.parse_args()
for part in options.parts:
    print(f"\n## {part}\n", flush=True)
    PARTS[part](options)
