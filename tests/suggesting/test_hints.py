"""What a team says about its labels, and several bases at once."""

import random

import pytest
from playwright.sync_api import expect

from recommender.api import wrap
from recommender.config import load_config
from recommender.errors import ConfigError
from tests.support.dashboard import look, visit
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of, span_labels
from tests.support.marked import Marked
from tests.support.tickets import LABELS, TICKETS, UNSEEN, disguised, many

CODES = ["K0", "K1", "K2"]
CONFIG = config_of(choices(CODES))
HINTS = {
    "description": ["Payments, charges and invoices", "Parcels and shipping", "Logins and passwords"],
    "examples": [["I paid too much."], ["My package is late."], ["I cannot sign in."]],
    "keywords": [["card"], ["Parcel"], ["log in"]],
}


@pytest.mark.parametrize("kind", HINTS)
def test_each_kind_of_hint_counts_from_the_first_item_on_both_platforms(serve, kind):
    url = serve(hints={code.lower(): {kind: hint} for code, hint in zip(CODES, HINTS[kind], strict=True)})
    studio, inception = LabelStudio(url, CONFIG), Inception(url, CODES)
    assert [(text, studio.predict(text).label) for text, _ in UNSEEN] == disguised(UNSEEN)
    assert [(text, inception.best(text).label) for text, _ in UNSEEN] == disguised(UNSEEN)
    assert ("Keyword: “parcel”." in studio.predict(UNSEEN[1][0]).explanation) == (kind == "keywords")


@pytest.mark.parametrize(
    "wrong", [{"keywords": ["parcel", "package", "order"]}, {"examples": ["The parcel is not here.", "No parcel yet."]}]
)
def test_a_hint_fades_where_people_disagree(serve, wrong):
    project = LabelStudio(serve(hints={"K0": wrong}), CONFIG)
    assert project.predict(UNSEEN[1][0]).label == "K0"
    assert project.teach(disguised(TICKETS)).predict(UNSEEN[1][0]).label == "K1"


@pytest.mark.parametrize("labels", [["Drug", "Dose"], ["Drug", "Person"]])
def test_a_keyword_is_marked_before_the_first_span_and_after_others(serve, labels):
    hints = {"Drug": {"keywords": ["folic acid"], "examples": ["aspirin"]}}
    project, text = (
        LabelStudio(serve(hints=hints), config_of(span_labels(labels))),
        "Take Folic acid or aspirin 💊 daily.",
    )
    assert project.predict(text).spans == {"Folic acid": "Drug", "aspirin": "Drug"}
    project.teach_marked(
        Marked(f"We gave them [{drug}|Drug] on day {n}.") for n, drug in enumerate(["heparin", "insulin"] * 4)
    )
    assert project.predict(text).spans == {"Folic acid": "Drug", "aspirin": "Drug"}


def test_a_lead_gives_hints_in_the_dashboard(install, browser):
    installation, markup = install(), "<img src=x onerror=alert(1)>"
    project, text = LabelStudio(installation.url, CONFIG), "The zorbling is late."
    wanted = next(code for code in CODES if code != project.predict(text).label)
    with browser.new_page(viewport={"width": 1240, "height": 900}) as page:
        page.goto(f"{installation.origin}/dashboard/sign-in?code={installation.workspaces.new_code('default')}")
        page.goto(f"{installation.origin}/dashboard/projects/{installation.projects('default')[0].log.uid}")
        visit(page, "Hints")
        page.get_by_role("link", name=wanted).click()
        page.get_by_label("Description").fill(markup)
        page.get_by_label("Keywords").fill("x" * 3000)
        page.get_by_role("button", name="Save the hints").click()
        expect(page.get_by_role("alert")).to_contain_text("at most 2000 characters")
        page.get_by_label("Keywords").fill(" Zorbling \n\nother words\n")
        look(page, "hints")
        page.get_by_role("button", name="Save the hints").click()
        expect(page.get_by_role("row", name=wanted)).to_have_text(f"{wanted}{markup} 02")
    assert project.predict(text).label == wanted
    assert LabelStudio(installation.url, CONFIG).predict(text).label != wanted


def test_the_gate_finds_out_which_base_to_trust_where(serve):
    # The texts say nothing, so only the bases can know the labels. Each knows those of one kind of text.
    draw = random.Random(0)
    truth = {f"{kind} number {n}": draw.choice(LABELS) for n in range(90) for kind in ("Invoice", "Football")}

    def base(kind):
        def answer(text):
            return truth[text] if text.startswith(kind) else random.Random(kind + text).choice(LABELS)

        return {"kind": "python", "object": answer}

    project = LabelStudio(serve(base=[base("Invoice"), base("Football"), base("None")]), config_of(choices(LABELS)))
    project.teach([*truth.items()][:140])
    asked = [*truth][140:]
    assert sum(one.label == truth[text] for text, one in zip(asked, project.predict_all(asked), strict=True)) >= 36
    assert project.health()["base"].count("up") == 3


def test_the_other_bases_answer_while_one_is_down():
    def broken(text):
        raise OSError

    with wrap([broken, lambda text: "K2"], labels=CODES) as recommender:
        assert recommender.suggest(many(1)[0][0]).advice[0].label == "K2"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("base = []", "from 1 to 8 bases"),
        ('base = [{ kind = "sklearn" }, { kind = "magic" }]', "unknown kind 'magic'"),
        ('hints.Billing.keyword = ["fee"]', "the keys are description, examples, keywords"),
        ('hints.Billing.keywords = "fee"', "hints.Billing.keywords"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, table, message):
    (path := tmp_path / "recommender.toml").write_text(f"[recommenders.default]\n{table}")
    with pytest.raises(ConfigError, match=message):
        load_config(path)


def test_a_hint_goes_to_the_label_that_it_names_exactly_and_follows_a_rename():
    hints = {"A": {"keywords": ["zorb"]}, "new": {"keywords": ["quux"]}, "old": {"keywords": ["flib"]}}
    with wrap(labels=["A", "a", "new", "old"], hints=hints) as recommender:
        assert recommender.suggest("The zorb.").advice[0].label == "A"
        recommender.rename("old", "new")
        assert "Keyword: “quux”" in recommender.suggest("The quux.").advice[0].explanation
