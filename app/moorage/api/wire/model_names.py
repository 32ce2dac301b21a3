"""Names for the contract's maps and enumerations.

A client generator makes a class for each one that has no name, so every field of labels would get
a type of its own, called something like `ObjectMetaLabelsType0`.
"""

from moorage.documents.faults import Json

REFERENCE = "#/components/schemas/{model}"

_MAPS: list[tuple[object, str]] = [
    (True, "JsonObject"),
    ({"type": "string"}, "StringMap"),
    ({"type": "integer"}, "IntegerMap"),
    ({"type": ["string", "number"]}, "ResourceList"),
]
_ABOUT_THE_FIELD = ("description", "default", "examples")


def name_models(contract: Json) -> None:
    """Move each map and enumeration to the components, where alike maps share one entry."""
    models = contract["components"]["schemas"]
    for owner, model in list(models.items()):
        for field, schema in model.get("properties", {}).items():
            name = owner + field[0].upper() + field[1:]
            model["properties"][field] = _with_names(schema, name, models)
    for operation in (each for methods in contract["paths"].values() for each in methods.values()):
        for response in operation["responses"].values():
            for media in response.get("content", {}).values():
                media["schema"] = _with_names(media["schema"], operation["operationId"], models)
    contract["components"]["schemas"] = dict(sorted(models.items()))


def _with_names(schema: Json, name: str, models: Json) -> Json:
    schema = dict(schema)
    title = schema.pop("title", None)
    if "properties" in schema and title in models:  # Pydantic copies in what it does not validate.
        return _reference(title, schema)
    if "anyOf" in schema:
        schema["anyOf"] = [_with_names(each, name, models) for each in schema["anyOf"]]
    for part in ("items", "additionalProperties"):
        if isinstance(schema.get(part), dict):
            schema[part] = _with_names(schema[part], f"{name}Item", models)
    if "additionalProperties" in schema:
        name = next((n for values, n in _MAPS if values == schema["additionalProperties"]), name)
    elif "enum" not in schema:
        return schema
    model = {key: value for key, value in schema.items() if key not in _ABOUT_THE_FIELD}
    known = models.setdefault(name, model)
    assert known == model, f"two models are named {name}"
    return _reference(name, schema)


def _reference(name: str, schema: Json) -> Json:
    kept = {key: schema[key] for key in _ABOUT_THE_FIELD if key in schema}
    return {"$ref": REFERENCE.format(model=name), **kept}
