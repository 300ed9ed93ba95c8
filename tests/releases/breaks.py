"""What a later surface or OpenAPI document takes away from an earlier one."""

_FLOORS = ("minimum", "exclusiveMinimum", "ge", "gt", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "le", "lt", "maxLength", "maxItems", "maxProperties")


def in_surface(old, new):
    for name, arguments in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        for argument, facts in arguments.items():
            if argument not in new[name]:
                yield f"{name}: {argument} is gone"
            elif _is_narrower(facts, new[name][argument]):
                yield f"{name}: {argument} is narrower"
        for argument, facts in new[name].items():
            if facts.get("required") and not arguments.get(argument, {}).get("required"):
                yield f"{name}: {argument} is required"


def _is_narrower(old, new):
    return (
        any(old[fact] != new.get(fact) for fact in ("type", "position") if fact in old)
        or any(old.get(fact) and not new.get(fact) for fact in ("many", "by_name"))
        or not set(old.get("types", [])) <= set(new.get("types", []))
        or any(_tighter_limits(old, new))
    )


def _tighter_limits(old, new):
    yield from (name for name in _FLOORS if name in new and new[name] > old.get(name, -1e99))
    yield from (name for name in _CEILINGS if name in new and new[name] < old.get(name, 1e99))
    for name in ("pattern", "format", "const"):
        if name in new and new[name] != old.get(name):
            yield name
    if "enum" in new and ("enum" not in old or any(v not in new["enum"] for v in old["enum"])):
        yield "enum"


def in_api(old, new):
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            route = f"{method.upper()} {path}"
            if (after := new["paths"].get(path, {}).get(method)) is None:
                yield f"{route} is gone"
                continue
            yield from _Schemas(old, new, True).compare(_sent(before), _sent(after), route)
            yield from _Schemas(old, new, False).compare(_got(before), _got(after), route)


def _sent(operation):
    """The parameters and the body, as one object."""
    parts = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", [])}
    body = operation.get("requestBody", {})
    for kind, content in body.get("content", {}).items():
        parts[f"body {kind}"] = {**content, "required": body.get("required")}
    return {
        "properties": {name: part.get("schema", {}) for name, part in parts.items()},
        "required": [name for name, part in parts.items() if part.get("required")],
    }


def _got(operation):
    answers = {
        f"{status} {kind}": content.get("schema", {})
        for status, answer in operation.get("responses", {}).items()
        for kind, content in answer.get("content", {"empty": {}}).items()
    }
    return {"properties": answers}


class _Schemas:
    """A request may come to allow more, and an answer to promise more."""

    def __init__(self, old, new, is_request):
        self._old, self._new, self._is_request = old, new, is_request

    def compare(self, old, new, place, within=()):
        pair = (id(old), id(new))
        if pair in within:  # A schema that holds itself.
            return
        olds, news = _choices(old, self._old), _choices(new, self._new)
        if self._is_request:
            pairings = [[(one, other) for other in news] for one in olds]
        else:
            pairings = [[(other, one) for other in olds] for one in news]
        for pairs in pairings:
            tries = [list(self._compare_one(*each, place, (*within, pair))) for each in pairs]
            yield from min(tries, key=len)

    def _compare_one(self, old, new, place, within):
        narrow, wide = (old, new) if self._is_request else (new, old)
        kinds = (narrow.get("type"), wide.get("type"))
        if kinds[1] not in (None, kinds[0]) and kinds != ("integer", "number"):
            yield f"{place} has another type"
            return
        if self._is_request:
            yield from (f"{place} has a narrower {name}" for name in _tighter_limits(old, new))
            if new.get("additionalProperties") is False and old.get("additionalProperties", True):
                yield f"{place} refuses other fields"
        for name in sorted(set(wide.get("required", [])) - set(narrow.get("required", []))):
            yield f"{place}: {name} is {'required' if self._is_request else 'not always there'}"
        for name, schema in old.get("properties", {}).items():
            if name not in new.get("properties", {}):
                yield f"{place}: {name} is gone"
            else:
                yield from self.compare(schema, new["properties"][name], f"{place}: {name}", within)
        for part in ("items", "additionalProperties"):
            if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
                yield from self.compare(old[part], new[part], f"{place}[]", within)


def _choices(schema, document):
    if "$ref" in schema:
        return _choices(document["components"]["schemas"][schema["$ref"].split("/")[-1]], document)
    if members := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return [choice for member in members for choice in _choices(member, document)]
    return [schema]
