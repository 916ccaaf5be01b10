"""Describes the platforms' routes in OpenAPI. Run as a program, it prints `plugin_manifest/openapi.json`."""

import json
import re
from typing import Any

from pydantic.json_schema import models_json_schema

from recommender.web.manifest import PLACEHOLDER
from recommender.web.routes import all_routes

_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}


def describe_api() -> dict[str, Any]:
    messages = dict.fromkeys(route.message for _, route in all_routes() if route.message)
    references, schemas = models_json_schema(
        [(one, "validation") for one in messages], ref_template="#/components/schemas/{model}"
    )
    paths = {}
    for platform, route in all_routes():
        path = f"/{platform}{route.path}".replace("<", "{").replace(">", "}")
        operation: dict[str, Any] = {
            "summary": route.summary,
            "parameters": [
                {"name": n, "in": "path", "required": True, "schema": {"type": "string"}}
                for n in re.findall(r"{(\w+)}", path)
            ],
            "responses": {
                "2XX": {"description": "Done. Labels are stored before this is sent."},
                "default": {
                    "description": "The cause and the fix.",
                    "content": {"application/json": {"schema": _ERROR}},
                },
            },
        }
        if route.message:
            operation["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": references[route.message, "validation"]}},
            }
        paths[path] = {"post" if route.message else "get": operation}
    about = {
        "title": "Araida Recommender",
        "version": "1",
        "description": "The URL holds the token and the recommender's name.",
    }
    return {
        "openapi": "3.1.0",
        "info": about,
        "servers": [{"url": PLACEHOLDER}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"]},
    }


if __name__ == "__main__":
    print(json.dumps(describe_api(), indent=1))
