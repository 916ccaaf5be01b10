import json
import zipfile

import requests
from lxml import etree

from recommender.platforms.label_studio.config import read_config
from recommender.platforms.label_studio.flag_controls import with_our_controls
from recommender.platforms.label_studio.setup import is_dotted
from recommender.web.manifest import shipped
from recommender.web.openapi import describe_api
from tests.support.label_studio import choices
from tests.support.process import TOKEN


def test_the_shipped_description_is_that_of_the_routes():
    assert json.loads((shipped() / "openapi.json").read_text()) == describe_api(), "run scripts/describe-api"


def test_the_written_files_lead_to_this_server(install, command, tmp_path):
    command("manifest", "out", "--public-url", install().origin)
    project = json.loads(zipfile.ZipFile(tmp_path / "out/inception/project.zip").read("exportedproject.json"))
    features = {(layer["name"], one["name"]) for layer in project["layers"] for one in layer["features"]}
    for recommender in project["recommenders"]:
        assert (recommender["layerName"], recommender["feature"]) in features
        assert requests.get(json.loads(recommender["traits"])["remoteUrl"] + "/health").ok
    description = json.loads((tmp_path / "out/openapi.json").read_text())
    assert TOKEN in (url := description["servers"][0]["url"])
    for path, operations in description["paths"].items():
        [method] = operations
        assert requests.request(method, url + path.format(layer="A", feature="b")).status_code in (200, 400)


def test_our_controls_are_added_once_and_take_a_free_name():
    xml = f'<View><!-- Ours -->\n<Text name="text" value="$text"/>{choices(["a"], "review")}</View>\n'
    changed = with_our_controls(xml)
    assert changed.startswith(xml[: xml.index("</View>")])
    assert etree.fromstring(changed) is not None
    assert (read_config(changed).flag.name, with_our_controls(changed)) == ("send_to_expert", changed)


def test_which_hosts_label_studio_takes_for_a_webhook():
    assert [is_dotted(f"http://{host}:9090/t") for host in ("ml-backend", "localhost", "ml.internal")] == [
        False,
        True,
        True,
    ]
