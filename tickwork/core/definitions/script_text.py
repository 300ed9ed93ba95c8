"""A script as text to edit, and the way back to its bytes."""

import codecs
import re
from dataclasses import dataclass

from tickwork.common.errors import Damaged, Invalid, TickworkError
from tickwork.core.models import ScriptVersion
from tickwork.core.store import blobs

MAX_BYTES = 512 * 1024
LIMIT = f"{MAX_BYTES // 1024} KB"


class NotText(TickworkError):
    """The file would not survive a text box."""


class Lost(NotText):
    """The storage no longer has the file."""


@dataclass(frozen=True)
class ScriptText:
    """`text` has no byte-order mark, and each of its lines ends in LF."""

    text: str = ""
    has_bom: bool = False
    newline: str = "\n"  # The one that most lines have.
    has_mixed_newlines: bool = False

    def encode(self, text: str) -> bytes:
        """Other text, saved in the manner of this file."""
        return text.replace("\n", self.newline).encode("utf-8-sig" if self.has_bom else "utf-8")


def read(version: ScriptVersion) -> ScriptText:
    if version.blob.size > MAX_BYTES:
        raise NotText(f"This file is larger than {LIMIT}.")
    try:
        data = b"".join(blobs.read(version.blob_id))
    except Damaged:
        raise Lost("This file is missing from the storage, or damaged.") from None
    if b"\0" in data:
        raise NotText("This is a binary file.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise NotText("This file is not UTF-8 text.") from None
    if re.search("\r(?!\n)", text):
        raise NotText("This file holds a bare carriage return, which a browser would change.")
    crlf = text.count("\r\n")
    lf = text.count("\n") - crlf
    return ScriptText(
        text.replace("\r\n", "\n"),
        has_bom=data.startswith(codecs.BOM_UTF8),
        newline="\r\n" if crlf > lf else "\n",
        has_mixed_newlines=bool(crlf and lf),
    )


def encode_edit(text: str, base: ScriptVersion | None) -> bytes | None:
    """The file for an edit of `base`, or for a new script. None if the text has not changed."""
    original = read(base) if base else ScriptText()
    text = re.sub("\r\n?", "\n", text)
    if base and text == original.text:
        return None
    if not text.strip():
        raise Invalid({"text": "A script cannot be empty."})
    if "\0" in text:
        raise Invalid({"text": "Text cannot hold a NUL character."})
    if len(data := original.encode(text)) > MAX_BYTES:
        raise Invalid({"text": f"The editor saves at most {LIMIT}. Upload a larger script."})
    return data
