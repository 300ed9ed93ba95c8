"""The text that a person gives as a secret."""

MIN_CHARACTERS = 6  # Ports, flags and words such as `prod` are shorter, and logs are full of them.


def is_maskable(value: str) -> bool:
    return len("".join(value.split())) >= MIN_CHARACTERS


def as_meant(text: str) -> str:
    """Lines end in LF, and a single line has no end.

    A password often brings a line break along, and nobody could see it afterwards.
    """
    lines = text.replace("\r\n", "\n")
    line = lines.strip("\n")
    return lines if "\n" in line else line
