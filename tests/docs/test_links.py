"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).parents[2]
FENCED = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE = re.compile(r"`[^`\n]*`")
LINK = re.compile(r'\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"', re.MULTILINE)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


@cache
def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    titles = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    words = (re.sub(r"\]\(.*?\)|[^\w -]", "", title.lower()) for title in titles)
    counts = Counter(each.replace(" ", "-") for each in words)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def broken_links(page):
    for found in LINK.finditer(CODE.sub("", prose(page))):
        link = urlsplit(found[found.lastindex])
        if link.scheme or link.netloc:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        has_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and link.fragment not in anchors(target)):
            yield link.geturl()


def test_every_link_resolves():
    folders = [each for each in ROOT.iterdir() if not each.name.startswith(".")]
    pages = [*ROOT.glob("*.md"), *(page for each in folders for page in each.rglob("*.md"))]
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]

    assert ROOT / "docs/reference/api.md" in pages
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A task's `env`\n[a](#a-tasks-env) [b](page.md#gone) [c](gone.md) `[d](code.md)`\n"
        "```sh\n# Gone\n```\n"
    )

    assert list(broken_links(page)) == ["page.md#gone", "gone.md"]
