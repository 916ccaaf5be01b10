"""Times what wrapping a remote base adds to its reply, against our own encoder's time for the same texts."""

import numpy as np

from benchmarks.harness import arguments, fresh_server, load, print_row, timed
from recommender.projects.offline import shared_encoders
from tests.support.label_studio import LabelStudio, choices, config_of


def main():
    options = arguments(__doc__).parse_args()
    data = [(item["text"], item["label"]) for item in load(options.data, "sst5")]
    config, encoder = config_of(choices(sorted({label for _, label in data}))), shared_encoders().get("english")
    fresh = iter(text for text, _ in data[300:])
    print_row("Remote", "Texts", "Alone ms", "Wrapped ms", "Encoder ms", "Added ÷ encoder")
    with fresh_server() as behind:
        alone = LabelStudio(behind.url, config).teach(data[:300])
        for kind in ("label-studio", "inception"):
            base = f'[recommenders.default]\nbase = {{ kind = "{kind}", url = "{behind.url}/{kind}", train = true }}'
            with fresh_server(base) as front:
                wrapped = LabelStudio(front.url, config).teach(data[:300])
                alone.settle()
                for size, times in ((1, 60), (50, 6)):
                    calls = alone.predict_all, wrapped.predict_all, encoder.encode
                    runs = [
                        [timed(call, [next(fresh) for _ in range(size)])[1] for call in calls] for _ in range(times)
                    ]
                    own, both, encoding = map(float, np.median(runs, 0))
                    print_row(kind, size, own, both, encoding, (both - own) / encoding)


if __name__ == "__main__":
    main()
