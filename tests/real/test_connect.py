"""From connecting to finishing, against Label Studio itself."""

import re

import requests

from recommender.web.manifest import shipped
from tests.support.client import wait_until
from tests.support.label_studio import choices
from tests.support.process import Recommender, free_port
from tests.support.studio import API_TOKEN, CONFIGS, USER, Project
from tests.support.tickets import LABELS, MIXED, many

BARE = f'<View>\n  <Text name="text" value="$text"/>\n  {choices(LABELS)}\n</View>'


class Connected(Project):
    def state(self):
        return [self.call("GET", f"{what}?project={self.id}") for what in ("predictions", "dm/views", "webhooks")]


def test_from_connecting_to_finishing(studio, tmp_path, command):
    items, port = many(990) + [(f"{MIXED} ({n})", "Account") for n in range(10)], free_port()
    project = Connected(studio, None, [text for text, _ in items], BARE)
    truth = {task: label for task, (_, label) in zip(project.tasks, items, strict=True)}
    annotations = [project.submit(task, truth[task]) for task in project.tasks[:30]]
    personal = project.call("POST", "token/")["token"]
    where = [studio.origin, "--project", project.id, "--public-url", f"http://127.0.0.1:{port}"]
    connect = ["connect", "label-studio", *where, "--expert", USER, "--budget", 130, "--audit-share", 0.1]

    def awaiting():
        from recommender.projects.installation import Installation
        from recommender.store.directory import connected_logs
        from recommender.store.pool import Pool

        [log] = connected_logs(Installation(tmp_path / "data").database)
        return {int(one.key) for one in Pool(log, log.plan["experts"]).awaiting()}

    def labels_held():
        return int(re.search(r"([\d,]+) labels", command("status"))[1].replace(",", ""))

    with Recommender(tmp_path, port=port) as server:
        assert "no   The backend is registered" in command("doctor", *where, "--token", API_TOKEN, status=1)
        printed = command(*connect, "--token", personal, typed="y\n")
        assert '+      <Choices name="review"' in printed
        assert "Imported 30 annotations" in printed
        queue = awaiting()
        assert 100 < len(queue) <= 130
        assert project.tab("Expert queue") == queue
        assert project.tab("Not flagged") == set(project.tasks) - queue

        before = project.state()
        assert "nothing was changed" in command(*connect, "--token", personal)
        assert project.state() == before
        assert "  no " not in command("doctor", "--public-url", server.origin)
        stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("recommender.db*"))
        assert personal.encode() not in stored + server.log.read_bytes()

        project.submit(first := min(queue), truth[first])
        wait_until(lambda: project.tab("Expert queue") == queue - {first})

    for task in queue - {first}:
        project.submit(task, truth[task])
    project.call("DELETE", f"annotations/{annotations[0]['id']}")
    with Recommender(tmp_path, port=port):
        wait_until(lambda: labels_held() == 29 + len(queue), seconds=120)
        # What is left of the budget comes in further waves. Connecting again returns only once the next is there.
        while len(queue) < 130 and command(*connect, "--token", personal) and (wave := awaiting()):
            for task in wave:
                project.submit(task, truth[task])
            queue |= wave
            wait_until(lambda wave=wave: awaiting().isdisjoint(wave))
        assert len(queue) <= 130
        wait_until(lambda: project.tab("Expert queue") == awaiting() == set(), seconds=120)
        assert "Nothing was written" in command("finish", "--max-error", 0.1)
        assert project.call("GET", f"projects/{project.id}")["total_annotations_number"] == 29 + len(queue)

        # Writing takes two calls for each task, so most of the open ones go first.
        kept = [task for task in project.tasks if task not in queue][30:]
        project.act("delete_tasks", selectedItems={"all": False, "included": kept[250:]})
        colleague, draft = project.colleague(), {"result": [], "lead_time": 1}
        colleague.post(f"{studio.origin}/api/tasks/{kept[249]}/drafts", json=draft).raise_for_status()
        written = int(re.search(r"Wrote (\d+)", command("finish", "--max-error", 0.3, "--write"))[1])
        tasks = project.listed("fields=all")
        machine = {t["id"]: a for t in tasks for a in t["annotations"] if "Machine-labelled" in str(a["result"])}
        # The task whose annotation was deleted is open again, but is certified only if it could join the audit's draw.
        assert (machine.keys() - {project.tasks[0]}, len(machine)) == (set(kept[:249]), written)
        assert all(len(task["annotations"]) <= 1 for task in tasks)
        assert all(one["result"][0]["value"]["choices"] == [truth[task]] for task, one in machine.items())
        assert labels_held() == 29 + len(queue)

        edited = machine[kept[0]]
        edited["result"][0]["value"]["choices"] = [next(label for label in LABELS if label != truth[kept[0]])]
        project.call("PATCH", f"annotations/{edited['id']}", {"result": edited["result"]})
        assert labels_held() == 30 + len(queue)
        command("export", "labels.csv")
        assert (tmp_path / "labels.csv").read_text().count('"machine"') == written - 1

        path = f"tasks/{kept[1]}/annotations/{machine[kept[1]]['id']}/drafts"
        colleague.post(f"{studio.origin}/api/{path}", json=draft).raise_for_status()
        preview = command("finish", "--max-error", 0.01)
        assert f"withdraw {written - 2}." in preview
        assert f"Left alone: {kept[1]}\n" in preview


def test_a_rename_in_bulk_is_followed(studio, server, command, tmp_path):
    (tmp_path / "data").symlink_to(server.log.parent / "data")
    project = Project(studio, server, [MIXED, MIXED]).teach(["Account"])
    config = CONFIGS["classification"]
    both = config.replace("<Choice ", '<Choice value="Profile"/><Choice ', 1)
    project.call("PATCH", f"projects/{project.id}", {"label_config": both})
    project.call("POST", "labels/bulk", {"project": project.id, "old_label": ["Account"], "new_label": ["Profile"]})
    command("connect", "label-studio", studio.origin, "--project", project.id, "--token", API_TOKEN, "--audit-share", 0)
    assert project.next_label() == "Profile"


def test_the_doctor_names_each_trap_and_connecting_mends_it(studio, server, command, tmp_path):
    (tmp_path / "data").symlink_to(server.log.parent / "data")
    project = Project(studio, server, ["Hello"])
    [hook] = project.call("GET", f"webhooks?project={project.id}")
    project.call("DELETE", f"webhooks/{hook['id']}")
    project.call("PATCH", f"projects/{project.id}", {"show_collab_predictions": False})
    where = [studio.origin, "--project", project.id, "--token", API_TOKEN, "--public-url"]
    printed = command("doctor", *where, server.origin, status=1)
    assert re.findall(r"  no   ([^.]+)", printed) == ["The webhook sends every event", "Live predictions are selected"]
    command("connect", "label-studio", *where, server.origin)
    command("doctor", *where, server.origin)
    assert "refuses the token" in command("doctor", *where[:4], "wrong", "--public-url", server.origin, status=1)


def test_every_shipped_config_is_valid_and_served(studio, server):
    assert len(CONFIGS) == len(list(shipped().glob("label-studio/*"))) >= 5
    for config in CONFIGS.values():
        data = dict.fromkeys(re.findall(r"\$(\w+)", config), "Hello") | {"turns": [{"author": "A", "text": "Hello"}]}
        project = Project(studio, server, [data], config)
        assert project.connection["state"] == "CO"
        assert requests.get(f"{server.origin}/health").ok
        assert project.call("GET", f"projects/{project.id}/next")["id"] == project.tasks[0]
