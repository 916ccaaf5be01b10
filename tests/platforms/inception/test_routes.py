from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from recommender.platforms.inception import routes as inception
from tests.support.inception import Inception
from tests.support.tickets import LABELS, MIXED, TICKETS, UNSEEN, disguised

ODD, HARD, EASY = "The gift wrapping on my parcel was torn.", MIXED, UNSEEN[1][0]


@pytest.fixture
def first(url):
    return Inception(url, LABELS)


@pytest.fixture
def taught(first):
    first.predict([MIXED])
    first.train(TICKETS).settle()
    return first


def labels_for(client, examples):
    return [(text, client.best(text).label) for text, _ in examples]


def test_tag_names_give_suggestions_before_any_annotation(first):
    assert labels_for(first, UNSEEN) == UNSEEN


def test_without_tagsets_the_labels_are_those_in_use(url):
    old = Inception(url)
    assert old.predict([EASY]) == {}
    old.train(disguised(TICKETS[:12]), disguised(TICKETS[12:]))
    assert labels_for(old, UNSEEN) == disguised(UNSEEN)
    old.settle()
    assert labels_for(old, UNSEEN) == disguised(UNSEEN)


def test_alternatives_have_scores_and_reasons(taught):
    options = taught.predict([MIXED])[MIXED]
    assert {option.label for option in options} == set(LABELS)
    assert sum(option.score for option in options) == pytest.approx(1, abs=0.001)
    assert all(f"({option.label})" in option.explanation for option in options)


def test_the_flag_opens_the_explanation(taught):
    assert (taught.best(HARD).flagged, taught.best(EASY).flagged) == (True, False)


def test_the_reply_holds_only_the_text_and_the_suggestions(taught):
    reply = taught.post("predict", taught.predict_body([TICKETS[0], EASY]))
    root = ElementTree.fromstring(reply["document"])
    assert {element.tag.split("}")[1] for element in root} == {"NULL", "Topic", "Sofa", "View"}
    assert {element.get("begin") for element in root.findall("{*}Topic")} == {str(len(TICKETS[0][0]) + 1)}


def test_an_empty_feature_is_filled_at_its_own_offsets(taught):
    document = taught.document([EASY, "It is late.", UNSEEN[0][0]], marks=[("Topic", 0, 1, {})])
    assert list(taught.predict(document)) == [f"{EASY}\nIt is late.", UNSEEN[0][0]]


def test_where_people_label_whole_documents_so_do_we(first):
    marked = [first.document(["Hello.", text], marks=[("Topic", 0, 1, {"value": label})]) for text, label in TICKETS]
    [(text, options)] = first.train(*marked).predict(["Hello.", EASY]).items()
    assert (text, options[0].label) == (f"Hello.\n{EASY}", "Delivery")


def test_a_feature_may_be_called_type(url):
    client = Inception(url, feature="type")
    assert client.train(client.document([ODD], marks=[("Topic", 0, 0, {"type": "K1"})])).best(ODD).label == "K1"


def test_edits_and_deletions_hold_from_the_next_request(first):
    others = first.document(TICKETS)
    for sentence, expected in [((ODD, "Account"), "Account"), ((ODD, "Billing"), "Billing"), (ODD, "Delivery")]:
        assert first.train(others, first.document([sentence], 99)).best(ODD).label == expected


def test_a_missing_document_is_retired_and_may_return(first):
    others, odd = first.document(TICKETS), first.document([(ODD, "Account")], stamp=1000)
    assert first.train(others, odd).best(ODD).label == "Account"
    first.train(others).predict(odd)
    assert first.best(ODD).label == "Delivery"
    assert first.train(others, odd).best(ODD).label == "Account"


def test_editing_another_sentence_does_not_revive_an_old_decision(first):
    old, correction = first.document([(ODD, "Account"), EASY], 50), first.document([(ODD, "Billing")])
    first.train(old).train(old, correction)
    assert first.train(first.document([(ODD, "Account"), UNSEEN[1]], 50), correction).best(ODD).label == "Billing"


def test_without_training_it_learns_from_predict_requests(first):
    for sentence, stamp, expected in [
        ((ODD, "Account"), 2000, "Account"),
        ((ODD, "Billing"), 1000, "Account"),
        (ODD, 2000, "Account"),
        (ODD, 3000, "Delivery"),
    ]:
        first.predict(first.document([sentence], 99, stamp=stamp))
        assert first.best(ODD).label == expected


def test_unopened_documents_count_as_the_annotators(first):
    unopened = first.document([(ODD, "Account")]) | {"userId": "INITIAL_CAS"}
    assert first.train(unopened, TICKETS).best(ODD).label == "Account"


def test_unchanged_documents_are_not_parsed_again(first, monkeypatch):
    documents = [first.document([ticket]) for ticket in TICKETS]
    first.train(*documents)
    parsed, read = [], inception.read_for
    monkeypatch.setattr(
        inception, "read_for", lambda one, *rest, **more: (parsed.append(one.key), read(one, *rest, **more))[-1]
    )
    first.train(*documents[1:], first.document([(ODD, "Account")], 0))
    assert parsed == ["first/0"]


def test_a_broken_document_leaves_the_labels_as_they_were(first):
    first.train(document := first.document([(ODD, "Account")]))
    body = first.train_body([document | {"xmi": "<broken"}])
    assert first.session.post(f"{first.url}/train", json=body).status_code == 400
    assert first.best(ODD).label == "Account"


def test_a_tag_is_renamed_only_when_the_documents_show_it(taught):
    taught.tags = ["Billing", "Delivery", "K9"]
    assert "same text" not in taught.best(TICKETS[2][0]).explanation
    taught.train([(text, label.replace("Account", "K9")) for text, label in TICKETS])
    assert taught.best(TICKETS[2][0]).label == "K9"


def test_projects_layers_and_annotators_never_affect_each_other(url, first):
    before = first.predict([ODD])
    Inception(url).train([(ODD, "Account")])
    Inception(url, project=first.project, user="second").train([(ODD, "Account")])
    tone = Inception(url, project=first.project, layer="Tone")
    tone.train(tone.document([ODD], marks=[("Tone", 0, 0, {"value": "Account"})])).settle()
    assert tone.best(ODD).label == "Account"
    assert first.predict([ODD]) == before


def test_trains_that_overlap_are_all_taken(url, first):
    clients = [Inception(url, project=first.project, user=f"user{number}") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda client: client.train(TICKETS).train(TICKETS, [(ODD, client.user)]), clients))
    assert [client.best(ODD).label for client in clients] == [client.user for client in clients]


def expert_of(url, client, suffix="", **target):
    expert = Inception(url, LABELS, project=client.project, suffix=f"/expert{suffix}", **target or {"layer": "Review"})
    expert._ids = client._ids
    return expert


@pytest.mark.parametrize("target", [{"layer": "Review"}, {"feature": "review"}])
@pytest.mark.parametrize("suffix", ["", "/Topic/value", "/webanno.custom.Topic/value"])
def test_the_expert_url_suggests_the_flag_as_a_value(url, taught, suffix, target):
    [(text, [flag])] = expert_of(url, taught, suffix, **target).predict([EASY, HARD]).items()
    assert (text, flag.label, flag.flagged) == (HARD, "Send to expert", True)


def test_the_flag_stays_after_the_label_is_accepted_and_goes_once_it_is_accepted_itself(url, taught):
    expert = expert_of(url, taught)
    taught.predict(taught.document([HARD], 99))
    labelled = taught.document([(HARD, "Account")], 99)
    taught.predict(labelled)
    taught.settle()
    assert list(expert.predict(labelled)) == [HARD]
    assert (
        expert.predict(taught.document([(HARD, "Account")], 99, marks=[("Review", 0, 0, {"value": "Send to expert"})]))
        == {}
    )


def test_training_the_expert_url_never_touches_labels(url, taught):
    before, expert = taught.predict([ODD]), expert_of(url, taught, feature="review")
    expert.train(expert.document([(ODD, "Account")], marks=[("Topic", 0, 0, {"review": "Send to expert"})]))
    assert not expert.is_learning()
    assert taught.predict([ODD]) == before


def test_the_expert_url_is_silent_until_there_is_something_to_report_on(url, first):
    assert expert_of(url, first).predict([HARD]) == {}


@pytest.mark.parametrize("suffix", ["", "/Unknown/value"])
def test_an_unclear_expert_url_lists_the_choices(url, taught, suffix):
    tone = Inception(url, project=taught.project, layer="Tone")
    tone.train(tone.document([ODD], marks=[("Tone", 0, 0, {"value": "Calm"})]))
    with pytest.raises(AssertionError, match=r"/expert/webanno.custom.Tone/value, /expert/webanno.custom.Topic/value"):
        expert_of(url, taught, suffix).predict([HARD])
