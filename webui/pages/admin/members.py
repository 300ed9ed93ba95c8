"""A project's members, and the invitations that have yet to be accepted."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseRedirect

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.accounts import invitations, members, tokens, users
from tickwork.core.models import ProjectRole
from tickwork.spec.values import validate
from webui import policy
from webui.http import public_path
from webui.http.page_request import PageRequest
from webui.pages.auth import links
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import PAGE_SIZE, action, back, form_page, go_to, page, show

POWERS = {
    ProjectRole.VIEWER: "reads",
    ProjectRole.OPERATOR: "also runs, pauses and stops",
    ProjectRole.EDITOR: "also defines code and secrets",
    ProjectRole.ADMIN: "also manages members and tokens",
}
ROLE = Control(
    "role",
    "Role",
    kind="select",
    choices=[(role.value, f"{role.label}: {powers}") for role, powers in POWERS.items()],
)


@page
def settings(request: PageRequest) -> HttpResponse:
    return go_to(request, "members" if policy.allows(request.rank, "members") else "usage")


@form_page
def member_list(request: PageRequest) -> HttpResponse:
    outcome: dict[str, Any] = {}
    problems: dict[str, str] = {}
    if request.method == "POST":
        try:
            if "add" in request.POST and request.actor.is_superuser:
                return _add(request)
            outcome = _invite(request)
        except Invalid as refusal:
            problems = refusal.problems
        except (Conflict, NotFound) as refusal:
            problems = {"name": str(refusal)}
    rows = members.of(request.project).order_by("user__username")
    pending = invitations.pending(request.now).filter(project=request.project)
    context = {
        "page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")),
        "invitations": pending.order_by("-pk"),
        "boxes": boxes([_name(request), ROLE], request.POST.dict() if problems else {}, problems),
    }
    return show(request, "settings/members.html", context | outcome)


def _name(request: PageRequest) -> Control:
    suffix = "" if request.actor.is_superuser else f", with @{request.project.name} added"
    return Control("name", "Name", f"A new account gets this user name{suffix}.", example="ana")


def _role(request: PageRequest) -> str:
    return validate(members.RoleRequest, {"role": request.POST.get("role")}).role.value


def _invite(request: PageRequest) -> dict[str, Any]:
    name = request.POST.get("name", "").strip()
    invitation, secret = invitations.create(
        request.project, name, _role(request), by=request.by, now=request.now
    )
    return {"invited": invitation, "secret": links.address(request, links.JOIN_PATH, secret)}


def _add(request: PageRequest) -> HttpResponse:
    name = request.POST.get("name", "").strip()
    member = members.add_named(request.project, name, _role(request), by=request.actor)
    messages.success(request, f"Added {name}, with the role {member.role}.")
    return go_to(request, "members")


@action
def revoke_invitation(request: PageRequest, number: int) -> HttpResponse:
    invitation = invitations.revoke(request.project, number, by=request.by)
    messages.success(request, f"Revoked the invitation for {invitation.username}.")
    return back(request)


@form_page
def change_role(request: PageRequest, name: str) -> HttpResponse:
    project, by = request.project, request.actor
    member, problems = members.find(project, name), {}
    subject = Subject("member", name, project)
    form = Edit(request, subject, [ROLE], lambda: {"role": members.find(project, name).role})
    if request.method == "POST":
        try:
            role, revoke = _role(request), "revoke_tokens" in request.POST
            form.save(
                lambda: members.change_role(project, name, role, by=by, revoke_tokens=revoke),
                lock=project.lock,
            )
            messages.success(request, f"{name} now has the role {role}.")
            return go_to(request, "settings")  # Their own role may no longer reach the members.
        except Stale:
            pass
        except (Conflict, Invalid) as refusal:
            problems = {"role": str(refusal)}
    context = {
        "member": member,
        "boxes": boxes([ROLE], form.texts, problems),
        "edit": form,
        "made": users.tokens_made_by(member.user, among=tokens.of(request.project)),
    }
    return show(request, "settings/member.html", context)


@form_page
def remove(request: PageRequest, name: str) -> HttpResponse:
    member = members.find(request.project, name)
    if request.method == "POST":
        choices = {choice: choice in request.POST for choice in ("revoke_tokens", "force")}
        try:
            members.remove(request.project, name, by=request.actor, **choices)
        except Conflict as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"Removed {name}.")
            has_left = member.user == request.user and not request.actor.is_superuser
            if has_left:
                return HttpResponseRedirect(public_path.of("/"))
            return go_to(request, "members")
    context = {
        "member": member,
        "is_last_admin": members.is_last_admin(member),
        "invitations": invitations.outlasting(member, request.now),
        "made": users.tokens_made_by(member.user, among=tokens.of(request.project)),
    }
    return show(request, "settings/remove_member.html", context)
