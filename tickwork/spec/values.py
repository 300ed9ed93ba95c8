"""The kinds of value that definitions are made of, and how bad ones are reported."""

import difflib
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from tickwork.common import amounts, image_names, names
from tickwork.common.errors import Invalid
from tickwork.common.typed_times import read_time
from tickwork.schedules import format_duration, parse_duration

Model = TypeVar("Model", bound=BaseModel)

MAX_DURATION = 10 * 366 * 24 * 3600
# Linux refuses an argument or a variable of more than 128 KiB, and a character takes up to 4.
MAX_ARGUMENT = 30_000
MAX_ID = 2**63 - 1
YEARS = range(1971, 9000)

Dated = TypeVar("Dated", bound=date)
MIB = amounts.MIB

# An escaped character, or text in quotes.
_SHELL_PIECE = re.compile(r"""(?s)\\.|'[^']*'?|"(?:\\.|[^"\\])*"?""")
_SHELL_SIGN = re.compile(r"(?<!\S)(\|\|?|&&?|[;<]|[12&]?>>?(&[12]|/\S{1,40})?)(?!\S)")


def _name(text: str) -> str:
    if not names.is_name(text):
        raise ValueError(names.RULE)
    return text


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("A process cannot be given text with a NUL character.")
    return text


def _image(text: str) -> str:
    image_names.parse(text := text.strip())
    return text


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,254}", text):
        raise ValueError(
            f"{text[:40]!r} cannot name a variable. Use ASCII letters, digits and '_', "
            "and do not start with a digit."
        )
    return text


def _secret_name(text: str) -> str:
    if len(_variable_name(text)) > names.MAX_LENGTH or text.upper().startswith("TICKWORK_"):
        raise ValueError(
            f"Use at most {names.MAX_LENGTH} characters, and do not start with TICKWORK_."
        )
    return text


def _user_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.@$-]{0,63}", text):
        raise ValueError("Give the name of an OS user, such as backup, in up to 64 characters.")
    return text


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Give a number, not true or false.")
    return value


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else _not_a_flag(value)


def _not_too_long(seconds: float) -> float:
    if seconds > MAX_DURATION:
        raise ValueError(f"Use at most {format_duration(MAX_DURATION)}, about ten years.")
    return seconds


def _bytes(value: object) -> object:
    return amounts.read_size(value) if isinstance(value, str) else _not_a_flag(value)


def format_size(size: int) -> str:
    """Rounded, for people."""
    return ByteSize(size).human_readable().replace(".0", "")


def write_size(size: int) -> str:
    """Exact, so that it can be read back."""
    units = [("TiB", 1024**4), ("GiB", 1024**3), ("MiB", MIB), ("GB", 10**9), ("MB", 10**6)]
    return next((f"{size // each}{unit}" for unit, each in units if size % each == 0), str(size))


def _time(value: object) -> object:
    if isinstance(value, datetime):
        return value
    if isinstance(value, str) and (time := read_time(value)):
        return time
    raise ValueError("Give a date and time such as 2030-01-31 09:30 or 2030-01-31T09:30:00Z.")


def plausible_year(when: Dated) -> Dated:
    if when.year not in YEARS:
        raise ValueError(f"The year must be from {YEARS[0]} to {YEARS[-1]}.")
    return when


def _in_utc(instant: datetime) -> datetime:
    return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


def unix_text(text: str) -> str:
    """Without the byte-order mark and the line ends that text from Windows has."""
    return "\n".join(line.rstrip("\r") for line in text.removeprefix("\ufeff").split("\n"))


def _joined_lines(text: str) -> str:
    """As in a shell, a backslash at the end of a line continues it. `shlex` does not know that."""
    return _SHELL_PIECE.sub(
        lambda piece: piece[0] if piece[0][0] == "'" else _without_continuations(piece[0]),
        unix_text(text),
    )


def _without_continuations(text: str) -> str:
    return re.sub(r"(?s)\\.", lambda pair: "" if pair[0] == "\\\n" else pair[0], text)


def split_arguments(value: object) -> object:
    """As `split_words`. No shell sees the words, so a pipe or a redirection is refused."""
    words = split_words(value)
    if isinstance(value, str) and (sign := _SHELL_SIGN.search(_SHELL_PIECE.sub("_", value))):
        raise ValueError(
            f"No shell reads this, so the script would get {sign[0]} as an argument. "
            "Put it in quotes if that is meant, or else use a `command`."
        )
    return words


def split_words(value: object) -> object:
    """Text is split as a shell would split it; a list stays as it is."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_ARGUMENT:
        raise ValueError(f"Use at most {MAX_ARGUMENT:,} characters.")
    try:
        return shlex.split(_joined_lines(value))
    except ValueError:
        raise ValueError("A quotation mark is not closed, or a backslash ends the text.") from None


def _splittable(text: str) -> str:
    split_words(text)
    return _joined_lines(text)


Name = Annotated[str, AfterValidator(_name)]
Argument = Annotated[str, Field(max_length=MAX_ARGUMENT), AfterValidator(_without_nul)]
Pasted = Annotated[Argument, AfterValidator(unix_text)]
Words = Annotated[Argument, AfterValidator(_splittable)]
Image = Annotated[str, AfterValidator(_image)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
SecretName = Annotated[str, AfterValidator(_secret_name)]
UserName = Annotated[str, AfterValidator(_user_name)]
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Priority = Annotated[Whole, Field(ge=0, le=9)]
RunId = Annotated[Whole, Field(ge=1, le=MAX_ID)]
Instant = Annotated[datetime, BeforeValidator(_time), AfterValidator(plausible_year)]
# An instant that belongs to no task, and so to no zone: without an offset it is in UTC.
UtcInstant = Annotated[Instant, AfterValidator(_in_utc)]
Duration = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False),
    AfterValidator(_not_too_long),
    BeforeValidator(_seconds),
    PlainSerializer(lambda seconds: int(seconds) if seconds % 1 == 0 else seconds),
    WithJsonSchema({"type": ["number", "string"], "examples": [90, "10m", "1h30m"]}),
]
Size = Annotated[
    int,
    Field(ge=0, le=amounts.MAX_SIZE),
    BeforeValidator(_bytes),
    WithJsonSchema({"type": ["integer", "string"], "examples": ["512MiB", "2GiB"]}),
]
Memory = Annotated[Size, AfterValidator(amounts.enough_memory)]
Cpus = Annotated[
    float,
    Field(ge=amounts.MIN_CPUS, le=amounts.MAX_CPUS, allow_inf_nan=False),
    BeforeValidator(_not_a_flag),
    AfterValidator(lambda cpus: round(cpus, 3)),
    PlainSerializer(lambda cpus: int(cpus) if cpus % 1 == 0 else cpus),
]


def validate(model: type[Model], data: Mapping[str, Any]) -> Model:
    """Read input as this model, or raise `Invalid` with a message for each field at fault."""
    try:
        return model.model_validate(data)
    except ValidationError as refusal:
        problems: dict[str, str] = {}
        for error in refusal.errors():
            field = str(error["loc"][0])[: names.MAX_LENGTH] if error["loc"] else "body"
            if field not in problems:
                problems[field] = _place(error) + _message(error, model)
        raise Invalid(problems) from None


def _place(error: ErrorDetails) -> str:
    """Which part of a list or a mapping is at fault."""
    match error["loc"]:
        case (_, int(index), *inner):
            return "".join([f"Item {index + 1}", *(f", {part!s:.40}" for part in inner), ": "])
        case (_, str(), "[key]"):
            return ""
        case (_, str(key), *inner):
            return "".join([f"The value of {key[:40]!r}", *(f", {p!s:.40}" for p in inner), ": "])
        case _:
            return ""


def _message(error: ErrorDetails, model: type[BaseModel]) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "This field is required."
        case "extra_forbidden":
            field = str(error["loc"][-1])[: names.MAX_LENGTH]
            known = model.model_fields.keys() - {field}
            guesses = difflib.get_close_matches(field, known, n=1)
            if field == "true" and "on" in known:
                return (
                    "Unknown field. A tool for YAML 1.1 makes this of `on`: write 'on', in quotes."
                )
            return "Unknown field." + "".join(f" Did you mean {guess}?" for guess in guesses)
        case _:
            return f"{error['msg']}."
