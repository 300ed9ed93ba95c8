"""The definitions of the built-in routines. Their programs are in `trigger/routines`."""

import json
import math
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from tickwork.common.json_numbers import Spelled
from tickwork.spec.params import Plain, require_plain
from tickwork.spec.values import Argument, SecretName, VariableName, Whole

MAX_NESTING = 32


def _json_data(data: Any) -> Any:
    level = [data]
    for _ in range(MAX_NESTING + 1):
        for item in level:
            if isinstance(item, Spelled) and math.isfinite(item) and item.is_rounded:
                raise ValueError(f"{item.text:.40} would be rounded. Put it in quotes.")
        nests = [item for item in level if isinstance(item, dict | list)]
        level = [i for nest in nests for i in (nest.values() if isinstance(nest, dict) else nest)]
    if nests:
        raise ValueError(f"Nest at most {MAX_NESTING} levels deep.")
    try:
        return json.loads(json.dumps(data, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError):
        raise ValueError("Give only what JSON can hold.") from None


def _url(text: str) -> str:
    if re.search(r"[\s\x00-\x1f\x7f]", text):
        raise ValueError("A URL cannot hold spaces or control characters. Write a space as %20.")
    if not text.startswith("${"):
        parts = urlsplit(text)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("Give a URL such as https://example.com/path.")
    return text


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,256}", text):
        raise ValueError(f"{text[:40]!r} cannot name a header.")
    return text


def _header_value(text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
        raise ValueError("A header cannot hold line breaks or other control characters.")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("This cannot be empty.")
    return text


def _not_a_url(given: object) -> object:
    if isinstance(given, str) and "://" in given:
        raise ValueError("Save the URL as a secret, and give that secret's name here.")
    return given


def _in_capitals(given: object) -> object:
    return given.upper() if isinstance(given, str) else given


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _url_alone(given: object) -> object:
    return {"url": given} if isinstance(given, str) else given


Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[Argument, AfterValidator(_header_value)]
Status = Annotated[Whole, Field(ge=200, le=599)]
Statement = Annotated[str, Field(min_length=1), AfterValidator(_not_blank)]
CeleryName = Annotated[str, Field(max_length=255), AfterValidator(_not_blank)]
UrlSecret = Annotated[SecretName, BeforeValidator(_not_a_url)]
Bound = Annotated[Plain, PlainValidator(require_plain, json_schema_input_type=Plain)]
AS_JSON = AfterValidator(_json_data)


class BuiltIn(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @property
    def secret_names(self) -> list[str]:
        """The secrets that hold its servers' URLs."""
        return []


class Http(BuiltIn):
    method: Annotated[Method, BeforeValidator(_in_capitals)] = Field(
        "GET", description="The request's method."
    )
    url: Annotated[Argument, AfterValidator(_url)] = Field(
        description="An `http://` or `https://` URL."
    )
    headers: dict[HeaderName, HeaderValue] = Field(
        {}, max_length=100, description="Names with their values."
    )
    body: Annotated[Any, AS_JSON] = Field(
        None,
        description="Text is sent as `text/plain` and other data as JSON, unless a header "
        "gives the type.",
    )
    statuses: list[Status] | None = Field(
        None,
        min_length=1,
        max_length=400,
        description="The statuses that count as success. By default, 200 to 299.",
    )

    @model_validator(mode="after")
    def _leave_framing_alone(self) -> Self:
        for name in self.headers:
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"Leave the header {name} out: it follows from the body.")
        return self


class Sql(BuiltIn):
    connection: UrlSecret = Field(description="The secret that holds a SQLAlchemy URL.")
    statements: Annotated[list[Statement], BeforeValidator(_as_list)] = Field(
        min_length=1, max_length=1000, description="One statement, or a list of them."
    )
    bind: Annotated[dict[VariableName, Bound | None], AS_JSON] = Field(
        {}, max_length=1000, description="The value of each `:name` in the statements."
    )
    transaction: bool = Field(True, description="`false` commits each statement by itself.")

    @property
    def secret_names(self) -> list[str]:
        return [self.connection]


class Celery(BuiltIn):
    task: CeleryName = Field(description="The name under which the workers know it.")
    args: Annotated[list[Any], AS_JSON] = Field([], description="Its arguments.")
    kwargs: Annotated[dict[str, Any], AS_JSON] = Field({}, description="Its keyword arguments.")
    queue: CeleryName = Field("celery", description="The queue to send it to.")
    broker: UrlSecret = Field(description="The secret that holds the broker's URL.")
    backend: UrlSecret | None = Field(
        None,
        description="The same for the result backend. By default the broker, if that is Redis.",
    )

    @property
    def secret_names(self) -> list[str]:
        return [self.broker, self.backend] if self.backend else [self.broker]


HttpOrUrl = Annotated[Http, BeforeValidator(_url_alone, json_schema_input_type=Http | str)]
