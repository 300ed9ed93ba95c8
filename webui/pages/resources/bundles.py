"""Bundles: their list, their files, their versions and their upload."""

from typing import IO, Any, cast

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.urls import reverse

from tickwork.bundles import archives, differences, rules
from tickwork.common import names
from tickwork.common.errors import Conflict, Invalid, NotFound, Outdated, TooLarge
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import bundle_deletion, bundles, trees, usage
from tickwork.core.models import BundleVersion, Needed
from tickwork.core.reports import comparisons
from webui import policy
from webui.http import bundle_downloads
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes, number_of
from webui.pages.layout import PAGE_SIZE, action, form_page, go_to, number_in, page, show

FILE = Control("file", "Archive or folder", "A zip or a tar.gz.", kind="file")
NAME = Control("bundle_name", "Store it as", example="Its own name")
VERSIONS_SHOWN = 10
CHANGES_A_PAGE = 20
LINES_SHOWN = 5000


@form_page
def bundle_list(request: PageRequest) -> HttpResponse:
    problems: dict[str, str] = {}
    replacing = None
    if request.method == "POST":
        try:
            name = _name_of_upload(request)
            replacing = _to_ask_about(request, name)
            if not replacing:
                return _upload(request, name)
        except Invalid as refusal:
            problems = refusal.problems
    versions = bundles.listed(request.project).order_by("bundle__name")
    shown = Paginator(versions, PAGE_SIZE).get_page(request.GET.get("page"))
    users = usage.of_each(request.project, Needed.BUNDLE, [each.bundle.name for each in shown])
    pruned = bundles.pruned(request.project).order_by("bundle__name")
    context = {
        "page": shown,
        "pruned": pruned.values_list("bundle__name", flat=True).distinct()[:PAGE_SIZE],
        "rows": [(each, users[each.bundle.name]) for each in shown],
        "replacing": replacing,
        "users": replacing and _users(request, replacing),
    }
    return show(request, "bundles/list.html", context | _form(request, problems))


def _name_of_upload(request: PageRequest) -> str:
    typed = request.POST.get(NAME.name, "").strip()
    if not names.is_name(name := typed or archives.without_suffix(_file(request).name or "")):
        raise Invalid({NAME.name: f"{name[:60]!r} cannot name a bundle. {names.RULE}"})
    return name


def _to_ask_about(request: PageRequest, name: str) -> BundleVersion | None:
    """Tasks use a bundle of this name, and the user has not yet agreed to replace it."""
    latest = bundles.listed(request.project).filter(bundle__name=name).first()
    is_used = bundles.uses(request.project).filter(name=name).exists()
    return latest if is_used and request.POST.get("replace") != name else None


def _file(request: PageRequest) -> Any:
    if (file := request.FILES.get(FILE.name)) is None:
        raise Invalid({FILE.name: "Choose an archive or a folder."})
    return file


def _upload(request: PageRequest, name: str) -> HttpResponse:
    project, opened = request.project, number_of(request.POST.get("version", ""))
    try:
        tree = trees.store_archive(project, cast(IO[bytes], _file(request).file), request.now)
        stored, is_new = bundles.add_version(
            project, name, tree, by=request.by, now=database_now(), expected_version=opened
        )
    except TooLarge as refusal:
        raise Invalid({FILE.name: str(refusal)}) from None
    except Outdated as refusal:
        problem = f"Not uploaded. {refusal} Upload again to replace that."
        raise Invalid({FILE.name: problem}) from None
    return _show_stored(request, stored, is_new)


def _show_stored(request: PageRequest, stored: BundleVersion, is_new: bool) -> HttpResponse:
    outcome = "is stored as" if is_new else "has not changed: it stays at"
    messages.success(request, f"{stored.bundle.name} {outcome} version {stored.number}.")
    return go_to(request, "bundle", stored.bundle.name)


def _form(request: PageRequest, problems: dict[str, str]) -> dict[str, Any]:
    return {
        "boxes": boxes((FILE, NAME), request.POST.dict(), problems),
        "max_bytes": rules.MAX_BYTES,
        "too_large": rules.TOO_LARGE,
        "left_out": " ".join(sorted(rules.LEFT_OUT)),
    }


def _users(request: PageRequest, version: BundleVersion) -> usage.Users:
    name = version.bundle.name
    return usage.of_each(request.project, Needed.BUNDLE, [name], PAGE_SIZE)[name]


@form_page
def bundle_page(request: PageRequest, name: str) -> HttpResponse:
    """The files of the latest version, or of `?version=`."""
    shown = bundles.find(request.project, name, number_in(request, "version"))
    problems: dict[str, str] = {}
    if request.method == "POST":
        try:
            return _upload(request, name)
        except Invalid as refusal:
            problems = refusal.problems
    search = request.GET.get("q", "").strip()
    files = bundles.files_of(shown)
    entries = [each for each in files.entries if search.lower() in each.path.lower()]
    versions = Paginator(bundles.versions_of(shown.bundle), VERSIONS_SHOWN)
    context = {
        "shown": shown,
        "withheld": policy.why_withheld_of_bundle(request.rank, files.entries),
        "search": search,
        "page": Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page")),
        "versions": versions.get_page(request.GET.get("versions")),
        "users": _users(request, shown),
    }
    return show(request, "bundles/bundle.html", context | _form(request, problems))


@page
def version(request: PageRequest, name: str, number: int) -> HttpResponse:
    """What a version changed; with `?from=`, how it differs from that one."""
    shown = bundles.find(request.project, name, number)
    earlier = bundles.versions_of(shown.bundle).filter(number__lt=number)
    other = number_in(request, "from") or earlier.values_list("number", flat=True).first()
    older = bundles.find(request.project, name, other) if other else None
    old, new = bundles.files_of(older) if older else None, bundles.files_of(shown)
    found = differences.between(old.entries if old else [], new.entries)
    on_page = Paginator(found, CHANGES_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "shown": shown,
        "withheld": policy.why_withheld_of_bundle(request.rank, new.entries),
        "older": older,
        "users": _users(request, shown),
        "summary": differences.summary(found),
        "page": on_page,
        "rows": [(each, comparisons.of_bundle_file(each, old, new)) for each in on_page],
    }
    return show(request, "bundles/version.html", context)


@page
def file(request: PageRequest, name: str, number: int) -> HttpResponse:
    shown = bundles.find(request.project, name, number)
    files = bundles.files_of(shown)
    if not (entry := files.find(request.GET.get("path", ""))).sha256:
        raise NotFound(f"{entry.path} is {differences.describe(entry)}.")
    is_small = entry.size <= differences.MOST_TEXT_BYTES
    withheld = policy.why_withheld_of_bundle(request.rank, [entry])
    text = differences.text_of(files.read(entry)) if is_small and not withheld else None
    lines = (text or "").splitlines()
    context = {
        "shown": shown,
        "entry": entry,
        "withheld": withheld,
        "is_small": is_small,
        "lines": lines[:LINES_SHOWN],
        "more_lines": len(lines[LINES_SHOWN:]),
    }
    return show(request, "bundles/file.html", context)


@page
def download(request: PageRequest, name: str, number: int) -> HttpResponseBase:
    """With `?path=`, one file."""
    shown = bundles.find(request.project, name, number)
    if path := request.GET.get("path"):
        return bundle_downloads.file(shown, path, request.rank)
    return bundle_downloads.archive(shown, request.rank)


@action
def restore(request: PageRequest, name: str, number: int) -> HttpResponse:
    project, by, now, seen = request.project, request.by, request.now, number_in(request, "latest")
    restored = bundles.restore(project, name, number, by=by, now=now, expected_version=seen)
    return _show_stored(request, *restored)


@form_page
def delete(request: PageRequest, name: str, number: int | None = None) -> HttpResponse:
    """Without a number, the whole bundle."""
    noun = "bundle" if number is None else "version"
    context: dict[str, Any] = {"name": name, "number": number, "noun": noun}
    is_pruned = bundles.pruned(request.project).filter(bundle__name=name).exists()
    back = reverse("bundles") if is_pruned else reverse("bundle", args=[name])
    context |= {"is_pruned": is_pruned, "back": back}
    try:
        if request.method == "POST":
            return _delete(request, name, number)
        bundle_deletion.require_unneeded(request.project, name, number)
    except Conflict as refusal:
        context["refusal"] = str(refusal)
    return show(request, "bundles/delete.html", context)


def _delete(request: PageRequest, name: str, number: int | None) -> HttpResponse:
    bundle_deletion.delete(request.project, name, number, by=request.by, now=request.now)
    if number is None:
        messages.success(request, f"Deleted the bundle {name}.")
        return go_to(request, "bundles")
    messages.success(request, f"Deleted version {number} of {name}.")
    return go_to(request, "bundle", name)
