"""Sizes and numbers of CPUs, as a definition or a node's flag gives them."""

import re

MIB = 1024 * 1024
MAX_SIZE = 1024**5
MIN_CPUS, MAX_CPUS = 0.01, 100_000

_SIZE = re.compile(r"(?ai)(\d{1,20}(?:\.\d{1,20})?) ?(?:([kmgt])(i?)b|b|)")


def read_size(text: str) -> int:
    if not (written := _SIZE.fullmatch(text.strip())):
        raise ValueError("Give a size such as 512MiB or 2GiB, or a number of bytes.")
    number, prefix, is_binary = written.groups()
    power = " kmgt".index((prefix or " ").lower())
    return int(float(number) * (1024 if is_binary else 1000) ** power)


def enough_memory(size: int) -> int:
    if size < MIB:
        raise ValueError("Use at least 1MiB. A number alone counts bytes.")
    return size
