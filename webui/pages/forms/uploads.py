"""A script that arrives in a form."""

from dataclasses import dataclass
from datetime import datetime
from typing import IO, cast

from tickwork.common import names
from tickwork.common.errors import Invalid, TooLarge
from tickwork.core.definitions import scripts
from tickwork.core.models import Blob, Project
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control

FILE = Control("file", "Script file", "Shell, Python, any shebang, a binary or a JAR.", kind="file")
CONTROLS = (FILE, Control("script_name", "Store it as", example="The file's own name"))
# For the browser, which can refuse a file before it has sent any of it.
LIMIT = {"max_script_bytes": scripts.MAX_BYTES, "script_too_large": scripts.TOO_LARGE}


@dataclass(frozen=True)
class Upload:
    name: str
    file: IO[bytes]
    project: Project

    @classmethod
    def of(cls, request: PageRequest) -> "Upload":
        if (file := request.FILES.get("file")) is None:
            raise Invalid({"file": "Choose a file."})
        name = request.POST.get("script_name", "").strip() or file.name or ""
        if not names.is_name(name):
            raise Invalid({"script_name": f"{name[:60]!r} cannot name a script. {names.RULE}"})
        return cls(name, cast(IO[bytes], file), request.project)

    def store(self, now: datetime) -> Blob:
        try:
            return scripts.store(self.file, now, owner=self.project)
        except TooLarge as refusal:
            raise Invalid({"file": str(refusal)}) from None
