"""Real INCEpTION: its process, a project in it, and a person at its annotation page."""

import io
import math
import zipfile
from contextlib import contextmanager

import requests
from cassis import load_cas_from_xmi, load_typesystem
from playwright.sync_api import expect

from recommender.platforms.inception.features import SENTENCE
from tests.support.client import wait_until
from tests.support.process import Process, free_port

ADMIN, PASSWORD = "admin", "inception-test"
_SETTINGS = {
    "server.address": "127.0.0.1",
    "telemetry.enabled": "false",
    "telemetry.auto-respond": "REJECT",
    "remote-api.enabled": "true",
    "security.default-admin-username": ADMIN,
    "security.default-admin-password": "{bcrypt}$2a$10$1HLorrVZbuX7IVs04sMHweoO78PbR80fsK/RhtzPOoAN0AEBueMq.",
    "security.default-admin-remote-access": "true",
}
# The editor draws the text in pieces. This gives the left, the right and the height of the first place with some words.
_PLACE = """words => {
    const pieces = [...document.querySelectorAll("svg g.text text")];
    const letters = pieces.flatMap(piece => piece.textContent.split("").map((letter, at) => ({piece, letter, at})));
    const start = letters.map(one => one.letter).join("").replaceAll("\\u00a0", " ").indexOf(words);
    const [first, last] = [letters[start], letters[start + words.length - 1]];
    const shown = (one, point) => point.matrixTransform(one.piece.getScreenCTM());
    const left = shown(first, first.piece.getStartPositionOfChar(first.at));
    return [left.x, shown(last, last.piece.getEndPositionOfChar(last.at)).x, left.y - 4];
}"""
_BOXES = "elements => elements.map(one => one.getBoundingClientRect().toJSON())"
# The words, the label and the row of each suggestion in the sidebar. A relation is listed under its source.
_SUGGESTIONS = """[...document.querySelectorAll("li.list-group-item-action:has([title=Accept])")].map(row => ({
    words: row.querySelector(".labels + span").textContent,
    label: row.parentElement.previousElementSibling.lastElementChild.textContent.replace("🤖 ", ""),
    row,
}))"""


class InceptionApp(Process):
    def __init__(self, java, jar, folder):
        port = free_port()
        lines = (f"{key}={value}\n" for key, value in (_SETTINGS | {"server.port": port}).items())
        (folder / "settings.properties").write_text("".join(lines))
        command = [java, "-Djava.awt.headless=true", f"-Dinception.home={folder}", "-jar", jar]
        super().__init__(command, port, folder / "output.log", {})

    def answers(self):
        """While it starts, every address shows a page that says so."""
        return 'name="username"' in requests.get(f"{self.origin}/login.html", timeout=5).text

    def restart(self):
        self.child.terminate()
        self.child.wait()
        self.__enter__()


@contextmanager
def signed_in(browser, origin, user=ADMIN):
    with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
        page.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        page.set_default_timeout(45_000)
        expect.set_options(timeout=45_000)
        page.goto(f"{origin}/login.html")
        page.fill("[name=username]", user)
        page.fill("[name=password]", PASSWORD)
        with page.expect_navigation():
            page.press("[name=password]", "Enter")
        yield page


def add_user(page, origin, name):
    page.goto(f"{origin}/admin/users")
    page.get_by_role("button", name="Create").click()
    for field, value in {"=username": name, "$=':password'": PASSWORD, "$=':repeatPassword'": PASSWORD}.items():
        page.fill(f"input[name{field}]", value)
    page.select_option("select[name$=':roles']", label="ROLE_USER")
    page.click("button[name=save]")
    expect(page.get_by_role("button", name=name, exact=True)).to_be_visible()


class Project:
    """A project that the administrator imports in the browser, as the manual says."""

    def __init__(self, page, origin, archive):
        self.origin, self.session = origin, requests.Session()
        self.session.auth = ADMIN, PASSWORD
        page.goto(origin)
        if not self._projects():
            page.locator(".btn-close:visible").first.click()
        page.click("[name=projectImport]")
        page.set_input_files("input[name=content]", archive)
        page.get_by_label("Import permissions").uncheck()
        page.click("button[name=import]")
        page.wait_for_url("**/p/**")
        self.id = max(one["id"] for one in self._projects())

    def _projects(self):
        return self.session.get(f"{self.origin}/api/aero/v1/projects").json()["body"]

    def call(self, method, path, **options):
        response = self.session.request(method, f"{self.origin}/api/aero/v1/projects/{self.id}/{path}", **options)
        assert response.ok, response.text
        return response

    def admit(self, user, role="ANNOTATOR"):
        self.call("POST", f"permissions/{user}", params={"roles": role})

    def close_for_curation(self, document, *finished):
        """Curation waits for every annotator, so those who have not worked on the document lose that role."""
        members = self.call("GET", "permissions").json()["body"]
        for user in (one["user"] for one in members if one["role"] == "ANNOTATOR" and one["user"] not in finished):
            self.call("DELETE", f"permissions/{user}", params={"roles": "ANNOTATOR"})
        for user in finished:
            self.call("POST", f"documents/{document}/annotations/{user}/state", params={"state": "COMPLETE"})

    def add(self, name, lines):
        """Returns the id of a new document with a sentence on each line."""
        content = {"content": (name, "\n".join(lines).encode())}
        return self.call("POST", "documents", data={"name": name, "format": "textlines"}, files=content).json()["body"][
            "id"
        ]

    def cas(self, document, part=""):
        data = self.call("GET", f"documents/{document}/{part}".rstrip("/"), params={"format": "xmi"}).content
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            [xmi] = [name for name in archive.namelist() if name.endswith(".xmi")]
            return load_cas_from_xmi(
                archive.read(xmi).decode(), load_typesystem(archive.read("TypeSystem.xml").decode())
            )

    def hand_in(self, document, user, labels):
        """Uploads a user's finished work, with a topic on each sentence."""
        cas = self.cas(document)
        for sentence, label in zip(cas.select(SENTENCE), labels, strict=True):
            cas.add(cas.typesystem.get_type("custom.Topic")(begin=sentence.begin, end=sentence.end, label=label))
        upload = {"data": {"format": "xmi", "state": "COMPLETE"}, "files": {"content": ("a.xmi", cas.to_xmi())}}
        self.call("POST", f"documents/{document}/annotations/{user}", **upload)

    def exported(self, document, part, layer):
        """The text, label and flag of each annotation."""
        return [
            (one.get_covered_text(), one.label, one.flag) for one in self.cas(document, part).select(f"custom.{layer}")
        ]


class Desk:
    """A person at the annotation page of one document."""

    def __init__(self, page, project, document, *, page_name="annotate"):
        self.page, self.project, self.document = page, project, document
        page.goto(f"{project.origin}/p/{project.id}/{page_name}/{document}")
        expect(page.locator("svg g.text text").first).to_be_attached()
        self.rest()

    def rest(self):
        """Waits until the page has had every answer, and has drawn it."""
        self.page.wait_for_load_state("networkidle")
        self.page.wait_for_timeout(700)
        self.page.wait_for_function("!Object.values(Wicket.channelManager.channels).some(one => one.busy)")

    def mark(self, words, label, *, layer="Entity"):
        """Drags over the first place with these words, and types the label."""
        self.page.select_option("[name$=defaultAnnotationLayer]", label=layer)
        self.rest()
        left, right, y = self.page.evaluate(_PLACE, words)
        self._drag((left + 1, y), (right - 1, y))
        self.label(label)

    def relate(self, source, target, label):
        self._drag(self._box(source), self._box(target))
        self.label(label)

    def label(self, label):
        """Sets the label of the selected annotation."""
        self.rest()
        self.page.locator("[name$=value_input]").first.fill(label)
        self.page.keyboard.press("Enter")
        self.rest()

    def suggestions(self):
        """The labels that the sidebar offers, each with its words."""
        return set(map(tuple, self.page.evaluate(f"{_SUGGESTIONS}.map(one => [one.words, one.label])")))

    def await_suggestions(self, *wanted, test=bool):
        """INCEpTION draws new suggestions at a person's next action, for which this presses Refresh document."""

        def refreshed():
            # A curator's page has no such button.
            button = self.page.get_by_title("Refresh document")
            button.click() if button.count() else self.page.reload()
            self.rest()
            return (found := self.suggestions()) >= set(wanted) and test(found) and found

        try:
            return wait_until(refreshed, seconds=60)
        except AssertionError:
            raise AssertionError(f"{wanted} are not among {self.suggestions()}: {self.errors()}") from None

    def press(self, button, words, label):
        """Presses Accept or Reject on a suggestion in the sidebar."""
        find = f"([words, label]) => {_SUGGESTIONS}.find(one => one.words == words && one.label == label).row"
        self.page.evaluate_handle(find, [words, label]).as_element().query_selector(f"[title={button}]").click()
        self.rest()

    def errors(self):
        return self.page.locator(".alert-danger:visible").all_inner_texts()

    def _box(self, words):
        """The middle of the annotation that lies over the first place with these words."""
        left, right, y = self.page.evaluate(_PLACE, words)
        boxes = self.page.eval_on_selector_all("svg [data-span-id]:not([data-span-id^=rec])", _BOXES)
        middles = ((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes if box["y"] < y)
        return min(middles, key=lambda middle: math.dist(middle, ((left + right) / 2, y)))

    def _drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=6)
        self.page.mouse.up()
