from recommender.platforms.label_studio.setup import register

OLD, NEW = (f"http://127.0.0.1:9090/t/{token}/default/label-studio" for token in ("old", "new"))


class Api:
    """A project whose live predictions are selected already."""

    project = 1

    def __init__(self):
        self.held = {"ml": [], "webhooks": []}

    def listed(self, what):
        return [dict(one) for one in self.held[what]]

    def details(self):
        return {"model_version": "Araida", "show_collab_predictions": True}

    def call(self, method, path, body):
        what, number, *_ = path.split("/")
        if method == "POST":
            self.held[what].append(body | {"id": len(self.held[what])})
        else:
            self.held[what][int(number)] |= body


def test_registering_follows_a_new_token_and_then_changes_nothing():
    api = Api()
    assert list(register(api, OLD)) == list(register(api, NEW)) == ["Registered the backend.", "Set up the webhook."]
    assert [one["url"] for some in api.held.values() for one in some] == [NEW, f"{NEW}/webhook"]
    assert list(register(api, NEW)) == []
