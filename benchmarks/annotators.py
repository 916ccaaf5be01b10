"""An annotator at each interface. `load` teaches many items. `cycle` submits one and asks for the next one."""

import json
import time
from itertools import pairwise

from benchmarks.harness import send, timed
from benchmarks.items import in_rounds, label_of, text_of
from recommender.api import wrap
from tests.support import label_studio as studio
from tests.support.inception import Inception, read_reply
from tests.support.marked import Marked

_HOST = "Replace"


def marked(entry, target):
    """The text with its spans and relations. A span that only carries another answer has the label `_HOST`."""
    own = [mark for mark in entry.marks if mark.target == target.name and mark.labels]
    if target.kind == "relation":
        ends = sorted({mark.span for mark in entry.marks if mark.span})
        spans = [(*end, _HOST) for end in ends]
        relations = [(ends.index(mark.span), ends.index(mark.to), mark.labels[0]) for mark in own]
    else:
        whole = 0, len(text_of(entry))
        spans, relations = (
            [(*(m.span or whole), "+".join(m.labels if target.several else m.labels[:1])) for m in own],
            (),
        )
    return str.__new__(Marked, text_of(entry)).with_marks(spans, relations, entry.document.tokens)


class InLabelStudio:
    def __init__(self, url, target):
        self.target, labels = target, [label.value for label in target.labels or ()]
        area = '<TextArea name="answer" toName="text" {}/>'
        controls = {
            "text": area.format("")
            if target.free_text
            else studio.choices(labels, attributes='choice="multiple"' * target.several),
            "span": studio.span_labels(labels),
            "relation": studio.span_labels([_HOST]) + studio.relations(labels),
            "region": studio.span_labels([_HOST]) + area.format('perRegion="true"'),
        }
        objects = "".join(f'<Text name="{field}" value="${field}"/>' for field in target.fields)
        self.client = studio.LabelStudio(url, studio.config_of(controls[target.kind], objects=objects))
        self.client.url = url
        self.client.setup()

    def load(self, entries):
        for some in in_rounds(entries, 5000):
            tasks = [(self.client.task(entry.document.texts), self._results(entry)) for entry in some]
            annotated = [task | {"annotations": [self.client.annotation(task, results)]} for task, results in tasks]
            body = {"project": self.client.key, "label_config": self.client.config, "annotations": annotated}
            self.client.post("train", body)
        self.client.settle()

    def submit(self, entries):
        for entry in entries:
            self.client.submit(entry.document.texts, self._results(entry))

    def labels(self, entries):
        return [one.label for one in self.client.predict_all([entry.document.texts for entry in entries])]

    def cycle(self, entry, following):
        body = self.client.predict_body([following.document.texts])
        if self.target.kind == "region":
            body["params"] = {
                "context": {"result": [one for one in self._results(following) if "labels" in one["value"]]}
            }

        def calls():
            self.submit([entry])
            self.client.is_learning()
            self.client.setup()
            return studio.Prediction(self.client.post("predict", body)["results"][0]).entry

        return timed(calls)

    def _results(self, entry):
        own = [mark for mark in entry.marks if mark.target == self.target.name and mark.labels]
        if self.target.free_text:
            written = enumerate(studio.written(*mark.labels, span=mark.span) for mark in own)
            return [one | {"id": f"r{number}"} for number, results in written for one in results]
        if self.target.kind == "text":
            return {"topic": list(own[0].labels)}
        return studio.results_of(marked(entry, self.target))


class InInception:
    """A document holds 50 items. As in INCEpTION, every edit sends them all again."""

    def __init__(self, url, target, anchoring=None, *, waits=False):
        self.target, self._waits, self._documents = target, waits, []
        anchoring = anchoring or ("sentences" if target.kind == "text" else "tokens")
        self._on_sentences = anchoring == "sentences" and not target.several
        layer = "Topic" if self._on_sentences else "Relation" if target.kind == "relation" else "Entity"
        tags, feature = [label.value for label in target.labels or ()], "tags" if target.several else "value"
        self.client = Inception(url, tags, layer=layer, feature=feature, anchoring=anchoring)
        # ariadne keeps one model for each user, whatever the project.
        self.client.url, self.client.user = url, f"annotator{self.client.project}"

    def load(self, entries):
        self.labels(entries[:1])
        self.submit(entries)
        self.client.settle()

    def submit(self, entries):
        self._documents += [self._answered(some) for some in in_rounds(entries)]
        self.client.train(*self._documents)

    def labels(self, entries):
        found = self.client.labels(*map(text_of, entries))
        return [found.get(text_of(entry)) for entry in entries]

    def cycle(self, entry, following):
        self._documents.append(self._answered([entry]))
        text = marked(following, self.target)
        hosts = {"relation": text.spans, "region": [(start, end, "") for start, end, _ in text.spans]}
        return self.edit(self._documents, [text.with_marks(hosts.get(self.target.kind, ()), (), text.tokens)])

    def edit(self, documents, opened):
        """The suggestions for the opened document, and the milliseconds from the train request until they came."""
        train = "train", json.dumps(self.client.train_body(documents)).encode()
        predict = "predict", json.dumps(self.client.predict_body(opened)).encode()

        def calls():
            send(self.client, train)
            # A peer's suggestions are fresh only once its fit has ended.
            if self._waits:
                self.client.settle()
            return send(self.client, predict)

        response, duration = timed(calls)
        return read_reply(response.json(), self.client.feature), duration

    def _answered(self, entries):
        return self.client.document(
            [(text_of(one), label_of(one)) if self._on_sentences else marked(one, self.target) for one in entries]
        )


class InPython:
    def __init__(self, target, folder):
        self.target = target
        self.recommender = wrap(
            labels=[label.value for label in target.labels or ()],
            job="writing" if target.free_text else target.kind,
            several=target.several,
            texts=len(target.fields),
            folder=folder,
            writing="paraphrase" if target.kind == "region" else "auto",
        )

    def load(self, entries):
        self.recommender.learn_all(map(self._decided, entries))
        self._suggest(entries[0], wait=True)

    def cycle(self, entry, following):
        return timed(lambda: (self.recommender.learn(*self._decided(entry)), self._suggest(following, wait=False))[1])

    def _suggest(self, entry, *, wait):
        spans = sorted({mark.span for mark in entry.marks if mark.target in self.target.hosts})
        return self.recommender.suggest([*entry.document.texts.values()], spans=spans, wait=wait).advice

    def _decided(self, entry):
        own = [mark for mark in entry.marks if mark.target == self.target.name and mark.labels]
        if self.target.kind == "text":
            decision = own[0].labels
        else:
            decision = [(*((m.span, m.to) if m.to else m.span), m.labels[0]) for m in own]
        return [*entry.document.texts.values()], decision


def at_peer(platform, url, target):
    if platform not in ("label-studio", "inception"):
        raise SystemExit(f"A peer's platform is label-studio or inception, not {platform}.")
    return InInception(url, target, waits=True) if platform == "inception" else InLabelStudio(url, target)


def cycles(annotator, entries, *, pause=0.5):
    """The milliseconds of each cycle.

    The pause is a quick annotator's, so some edits meet the fit of the one before.
    """
    replies, times = [], []
    for entry, following in pairwise(entries):
        reply, duration = annotator.cycle(entry, following)
        replies.append(reply)
        times.append(duration)
        time.sleep(pause)
    assert any(replies), "nothing was suggested"
    return times
