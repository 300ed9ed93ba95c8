"""The line of an installer's output that says which package failed, and why."""

import re

_LONGEST = 300


def of(output: str) -> str:
    text = " ".join((_of_pip(output) or _of_uv(output) or output[-_LONGEST:]).split())
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _of_uv(output: str) -> str:
    """The error and its last cause. An older uv draws its causes as a tree."""
    if not (found := re.search(r"^(?:error:| *\u00d7)(.*?)(?:\n\n|\Z)", output, re.M | re.S)):
        return ""
    error, *causes = re.split(r"\n *(?:[Cc]ause(?:d by)?:|[\u251c\u2570]\u2500\u25b6)", found[1])
    named = [cause for cause in causes[:-1] if "Failed to fetch" in cause]
    text = ":".join([error, *named[:1], *causes[-1:]])
    return re.sub(r"/\S+/files/(?:scratch/\S*/|source/?)", "", text)


def _of_pip(output: str) -> str:
    steps = re.findall(r"^(?:Collecting|Processing|Obtaining) (\S+)", output, re.M)
    if failed := re.findall(
        r"^(?:ERROR: )?(Failed (?:to build|building wheel for) .*)", output, re.M
    ):
        return failed[0] if steps else ""
    if steps and "error: subprocess-exited-with-error" in output:
        return f"Failed to build {steps[-1].rpartition('/')[2]}"
    # Each error's first sentence, and the list of packages that may follow it.
    errors = re.findall(r"^ERROR: (?!Ignored)(.*)((?:\n {4}\S.*)?)", output, re.M)
    first_sentences = (re.split(r"\. | \(from versions", line)[0] + more for line, more in errors)
    return ". ".join(first_sentences)
