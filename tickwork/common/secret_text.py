"""What a person means by the text that they give as a secret."""


def as_meant(text: str) -> str:
    """Lines end in LF, and a single line has no end.

    A password often brings a line break along, and nobody could see it afterwards.
    """
    lines = text.replace("\r\n", "\n")
    line = lines.strip("\n")
    return lines if "\n" in line else line
