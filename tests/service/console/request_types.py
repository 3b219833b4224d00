"""Prints the type of each JSON body that the API takes, for TypeScript to hold the console to.

`npm run check` runs it, so the types always follow the OpenAPI schema.
"""

import json
import re
from pathlib import Path

from storeywatch.api.server import create_app
from storeywatch.domain.settings import Settings

LOOKUP = """
type Matching<Method, Path, Each = Route> = Each extends [Method, infer Pattern, infer Body]
  ? Path extends Pattern | `${Pattern & string}?${string}` ? Body : never
  : never;
type RequestBody<Method, Path> =
  [Matching<Method, Path>] extends [never] ? unknown : Matching<Method, Path>;
"""


def typed(schema, named):
    if "$ref" in schema:
        return typed(named[schema["$ref"].rpartition("/")[2]], named)
    if "anyOf" in schema:
        return " | ".join(f"({typed(each, named)})" for each in schema["anyOf"])
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "properties" in schema:
        required = schema.get("required", ())
        keys = (
            f"{json.dumps(key)}{'' if key in required else '?'}: {typed(each, named)}"
            for key, each in schema["properties"].items()
        )
        return f"{{{'; '.join(keys)}}}"
    if schema.get("type") == "array":
        item = f"({typed(schema.get('items', {}), named)})"
        return f"[{item}, ...{item}[]]" if schema.get("minItems") else f"{item}[]"
    return {"integer": "number"}.get(kind := schema.get("type", "unknown"), kind)


def main():
    nowhere = {"redis_url": "unix:///nowhere", "archive_dir": Path(), "public_url": ""}
    schema = create_app(Settings(instance="types", roles=("api",), **nowhere)).openapi()
    print("type Route =")
    for path, methods in schema["paths"].items():
        # Pages build a path from a structure's or an event's, which TypeScript knows only as text.
        tail = re.sub(r"^v1/structures/\{id\}(/events/\{event\})?(?=/)", "{}", path[1:])
        pattern = re.sub(r"\{\w*\}", "${string}", tail)
        for method, route in methods.items():
            body = route.get("requestBody", {}).get("content", {}).get("application/json")
            if body and not path.endswith("/samples"):
                fields = typed(body["schema"], schema["components"]["schemas"])
                print(f'  | ["{method.upper()}", `{pattern}`, {fields}]')
    print(f";{LOOKUP}")


if __name__ == "__main__":
    main()
