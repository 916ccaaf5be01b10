import pytest

from recommender.learning.label_learner import LabelLearner
from recommender.platforms.inception import routes as inception
from recommender.suggesting import outcomes
from tests.support.inception import Inception
from tests.support.marked import ENTITIES, RELATIONS, Marked, sentence, sentences
from tests.support.tickets import LABELS, TICKETS

NEW = sentence(0)


def client_of(url, tags=ENTITIES, **options):
    return Inception(url, tags, **{"layer": "Entity", "anchoring": "tokens"} | options)


def taught(url, *documents, **options):
    client = client_of(url, **options)
    client.train(*documents or [sentences()]).settle()
    return client


def relabelled(texts, change):
    return [text.with_marks([(a, b, change(label)) for a, b, label in text.spans], ()) for text in texts]


@pytest.fixture(scope="module")
def shared(url):
    """For tests that teach it nothing more."""
    return taught(url)


@pytest.mark.parametrize("anchoring", ["tokens", "characters"])
def test_unseen_names_are_found_after_emoji(url, anchoring):
    assert taught(url, anchoring=anchoring).labels("We ate an apple 👩‍👩‍👧.", NEW.plain) == NEW.labels


def test_only_labels_with_a_usual_meaning_are_suggested_before_any_annotation(url):
    assert client_of(url).labels("Then Anna Berg flew to Dublin.") == {"Anna Berg": "PER", "Dublin": "LOC"}
    assert client_of(url, ["K0", "K1"]).predict([NEW.plain]) == {}


def test_the_first_mark_of_any_other_label_is_suggested_again_and_nothing_else(url):
    client = client_of(url, ["K0", "K1"]).train([Marked("[Nordbank|K1] fell sharply.")])
    assert client.labels("Shares in Nordbank rose on Monday.") == {"Nordbank": "K1"}


def test_a_mark_that_awaits_its_label_teaches_nothing(url):
    client = taught(url, sentences(), [Marked("[Quartz Systems|] hired [Anna Berg|PER].")])
    assert client.labels("Quartz Systems hired nobody.") == {"Quartz Systems": "ORG"}


@pytest.mark.parametrize(
    "is_marked",
    [lambda words, _: words == "Ravi Menon", lambda _, label: label == "K0"],
    ids=["search", "one label"],
)
def test_names_that_an_untidy_annotator_leaves_out_are_still_suggested(url, is_marked):
    def nameless(texts):
        return relabelled(texts, lambda label: f"K{ENTITIES.index(label)}")

    others = nameless(sentence(n % 5, "Ravi Menon", "Delta Mills", "Vienna") for n in range(9))
    partly = [
        one.with_marks([span for span in one.spans if is_marked(one[span[0] : span[1]], span[2])], ()) for one in others
    ]
    documents = [[f"Page {page}.", *partly[page:]] for page in range(3)]
    client = taught(url, nameless(sentences()), *documents, tags=["K0", "K1", "K2"])
    asked = "Tom Walker once worked for Delta Mills.", "Mei Chen lives in Vienna with a dog."
    assert client.labels(*asked) == {"Tom Walker": "K0", "Delta Mills": "K1", "Mei Chen": "K0", "Vienna": "K2"}


def test_a_span_has_a_score_and_cites_decisions_in_their_context(shared):
    best = shared.predict([NEW.plain])["Sofia Lindqvist"][0]
    assert 0.5 < best.score < 1
    assert "] " in best.explanation
    assert "(PER)" in best.explanation


def test_marked_spans_are_left_alone_and_blank_ones_get_a_label(url):
    partly = Marked("[Sofia|PER] Lindqvist works for [Quartz|] Systems in Dublin.")
    assert taught(url).labels(partly) == {"Quartz": "ORG", "Dublin": "LOC"}


@pytest.mark.parametrize("settled", [False, True])
def test_a_corrected_mention_is_suggested_that_way_in_a_like_context(url, settled):
    client, again = taught(url), "The train to Jordan was early today."
    assert client.labels(again) == {"Jordan": "LOC"}
    client.train(client.document(sentences(), 0), [Marked("The train to [Jordan|PER] was late again.")])
    if settled:
        client.settle()
    assert client.labels(again, sentence(4).plain) == {"Jordan": "PER", "Dublin": "LOC"}


def test_a_suggestion_that_people_pass_over_fades(url):
    client, again = taught(url), "The ferry to Atlantis was late again."
    assert client.labels(again) == {"Atlantis": "LOC"}
    passed = [f"The {vehicle} to Atlantis was late." for vehicle in ("bus", "train", "flight")]
    client.train(client.document(sentences(), 0), [NEW, *passed, sentence(1, "Ravi Menon", "Delta Mills")]).settle()
    assert client.labels(again, sentence(4).plain) == {"Dublin": "LOC"}


def test_the_unread_part_of_a_document_teaches_nothing(url):
    unread = [sentence(n % 5, "Ravi Menon", "Delta Mills", "Vienna").plain for n in range(20)]
    halves = [[*unread[:5], *sentences()[start : start + 8], *unread] for start in (0, 6, 12, 18)]
    client = taught(url, *halves)
    assert client.labels(*unread[:3]) == {"Ravi Menon": "PER", "Delta Mills": "ORG", "Vienna": "LOC"}


def test_accepting_a_later_suggestion_keeps_the_earlier_one(url):
    assert taught(url).labels(Marked("Sofia Lindqvist works for [Quartz Systems|ORG].")) == {"Sofia Lindqvist": "PER"}


def test_nested_and_stacked_spans(url):
    def bank(town):
        return Marked(f"She visited the [Bank of [{town}|LOC]|ORG] and then [Rome|LOC].")

    client = taught(url, [*sentences(), *map(bank, ["Oslo", "Cairo", "Madrid", "Osaka", "Lisbon", "Toronto"])])
    assert client.labels(bank("Dublin").plain) == bank("Dublin").labels


def test_spans_without_a_label(url):
    client = taught(url, relabelled(sentences(), lambda _: ""), tags=None)
    assert client.labels(NEW.plain) == dict.fromkeys(NEW.labels)


def test_a_part_of_a_word_where_characters_are_marked(url):
    client = taught(url, [Marked("The [Oslo|LOC]fjord train was late again."), *sentences()], anchoring="characters")
    assert client.labels("The Oslofjord train was early today.") == {"Oslo": "LOC"}


def test_a_span_may_cross_sentences_where_the_layer_allows_it(url):
    def story(client, name, marked):
        lines = [
            "We met at noon.",
            f"Quote, said {name}, all is lost.",
            "Nothing can be done, unquote.",
            "Then we left.",
        ]
        marks = [
            ("Entity", 1, 2, {"value": "Speech"}),
            ("Entity", 3, 3, {"value": "End"}),
            ("Entity", 0, 0, {"value": "Start"}),
        ]
        return client.document(lines, marks=marks * marked)

    client = client_of(url, None, crossing=True)
    client.train(*(story(client, name, True) for name in ("Anna", "Omar", "Mei", "Tom", "Eva", "Ali"))).settle()
    found = client.predict(story(client, "Ines", False))
    assert found["Quote, said Ines, all is lost.\nNothing can be done, unquote."][0].label == "Speech"


def test_token_tags_in_a_script_that_a_model_lacks(url):
    nouns, verbs = ["ልጅ", "ውሻ", "ሰው", "ተማሪ"], ["መጣ", "ሄደ", "በላ", "ተኛ"]
    texts = [Marked(f"[ይህ|DET] [{noun}|NOUN] [{verb}|VERB] [።|PUNCT]") for noun in nouns for verb in verbs]
    client = taught(url, texts[:-1], tags=None, anchoring="singleToken")
    assert client.labels(texts[-1].plain) == texts[-1].labels


def test_a_concept_is_suggested_for_the_same_mention(url):
    texts = [
        one.with_marks([(a, b, f"http://example.org/{one[a:b]}") for a, b, _ in one.spans], ()) for one in sentences()
    ]
    found = taught(url, texts, tags=None).labels(Marked("A letter from [Nordbank|] arrived in [Cairo|] today."))
    assert found == {name: f"http://example.org/{name}" for name in ("Nordbank", "Cairo")}


def test_string_arrays_get_each_label_and_then_the_remaining_one(url):
    client = taught(url, relabelled(sentences(), lambda label: f"{label}+Name"), tags=None, feature="tags")
    assert {one.label for one in client.predict([NEW.plain])["Sofia Lindqvist"] if one.score > 0.4} == {"PER", "Name"}
    assert client.labels(Marked("[Sofia Lindqvist|Name] works for Quartz Systems."))["Sofia Lindqvist"] == "PER"


def test_string_arrays_on_sentences(url):
    client = client_of(url, None, feature="tags", anchoring="sentences")
    client.train([Marked(f"[{text}|{label}+Ticket]") for text, label in TICKETS]).settle()
    [options] = client.predict(["The parcel is still not here."]).values()
    assert {one.label for one in options if one.score > 0.5} == {LABELS[1], "Ticket"}


def test_booleans(url):
    texts = relabelled(sentences(), lambda label: "true" if label == "PER" else "")
    assert taught(url, texts, feature="negated").labels(NEW.plain) == {
        "Sofia Lindqvist": "true",
        "Quartz Systems": "false",
    }


@pytest.mark.parametrize("target", [{"layer": "Relation"}, {"feature": "arguments"}], ids=["relations", "links"])
def test_relations_have_a_direction_and_unrelated_pairs_get_none(url, target):
    client = taught(url, tags=RELATIONS, **target)
    pair = "Sofia Lindqvist", "Quartz Systems"
    assert [client.labels(sentence(n).unrelated) for n in (0, 1, 3)] == [{pair: "works_for"}, {pair: "works_for"}, {}]
    assert client.labels(sentence(2).unrelated) == {("Sofia Lindqvist", "Dublin"): "lives_in"}
    assert client.labels(sentence(0)) == {}


def test_a_blank_relation_gets_a_label(url):
    blank = NEW.with_marks(NEW.spans, [(0, 1, "")])
    assert list(taught(url, tags=RELATIONS, layer="Relation").labels(blank).values()) == ["works_for"]


@pytest.mark.parametrize("anchoring", ["tokens", "sentences"])
def test_the_expert_url_flags_spans_where_its_layer_can_hold_them(url, anchoring):
    client = taught(url)
    texts = [
        sentence(n % 5, f"Jo {word}", word, word).plain
        for n, word in enumerate(["May", "Jordan", "Amazon", "Paris"] * 5)
    ]
    flagged = {
        text for text, options in client.predict(client.document(texts, 7)).items() if any(o.flagged for o in options)
    }
    expert = Inception(url, project=client.project, layer="Review", suffix="/expert", anchoring=anchoring)
    found = set(expert.predict(expert.document(texts, 7)))
    assert flagged
    assert found == flagged if anchoring == "tokens" else set() < found < set(texts)


def test_a_long_document_is_finished_by_a_later_request_and_an_edit_renews_only_a_part(url, monkeypatch):
    client = taught(url)
    texts = [f"The train {number} to Dublin was late again." for number in range(40)]
    texts[0], texts[30] = "The train to Jordan was late again.", "The train to Jordan was early today."
    monkeypatch.setattr("recommender.suggesting.finding.LONG", 100)
    monkeypatch.setattr(outcomes, "_AHEAD", 10)
    with monkeypatch.context() as hurry:
        hurry.setattr(inception, "_FINDING_SECONDS", 0)
        assert 0 < len(client.predict(client.document(texts * 3, 9))["Dublin"]) < 100
    assert sum(one.label == "LOC" for one in client.predict(client.document(texts * 3, 9))["Dublin"]) == 114

    asked, suggest = [], LabelLearner.suggest
    monkeypatch.setattr(
        LabelLearner, "suggest", lambda self, units, *a, **k: (asked.extend(units), suggest(self, units, *a, **k))[1]
    )
    edited = [Marked("The train to [Jordan|PER] was late again."), *texts[1:], *texts * 2]
    assert client.predict(client.document(edited, 9))["Jordan"][0].label == "PER"
    assert len(asked) < 500
