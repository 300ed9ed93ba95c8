"""What an artifact may be called, and how much one attempt may leave. Nodes use this too."""

import re

MOST_FILES = 1000
MOST_BYTES = 5 * 1024**3
LONGEST_NAME = 500

TOO_MANY = f"there are more than {MOST_FILES:,} files"
TOO_LARGE = f"together they exceed {MOST_BYTES // 1024**3} GiB"

_LONGEST_PART = 255  # Bytes, as file systems count.
# Control characters, bytes that are not UTF-8, and a last space, which MySQL does not compare.
_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]| \Z")


def name_of(path: bytes) -> str:
    """What is unfit for a name is written as in a URL."""

    def escaped(found: "re.Match[str]") -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogateescape"))

    return _UNFIT.sub(escaped, path.decode(errors="surrogateescape"))


def is_name(name: str) -> bool:
    return len(name) <= LONGEST_NAME and stays_inside(name)


def stays_inside(path: str) -> bool:
    """Whether it can be a file's path below a folder, whatever that is."""
    return not _UNFIT.search(path) and all(
        part not in ("", ".", "..") and len(part.encode()) <= _LONGEST_PART
        for part in path.split("/")
    )
