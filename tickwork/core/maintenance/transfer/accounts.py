"""A project's members. A name alone never shows that two accounts are one person's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from pydantic import BaseModel

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.accounts import members, totp, users
from tickwork.core.audit import audit
from tickwork.core.models import Member, Project
from tickwork.core.models.access import Authenticator, Identity, RecoveryCode

# By a member's name in the file: the account here that is theirs, or nothing to leave them out.
Choices = Mapping[str, str]


class Device(BaseModel):
    user_id: int
    ciphertext: str
    used_step: int
    recovery_digests: list[str]


class Account(BaseModel):
    username: str
    password: str  # Its salted hash.
    email: str
    is_active: bool
    identity: str | None  # The digest, if they come from single sign-on.
    device: Device | None
    role: str
    is_from_groups: bool


class Match(NamedTuple):
    account: Account
    user: User | None  # None for one that is to be made.


def of(project: Project) -> list[Account]:
    return [_account(member) for member in members.of(project).order_by("pk")]


def _account(member: Member) -> Account:
    user, device = member.user, None
    if row := Authenticator.objects.filter(user=user).first():
        digests = list(row.recovery_codes.values_list("digest", flat=True))
        device = Device(
            user_id=user.pk,
            ciphertext=row.ciphertext,
            used_step=row.used_step,
            recovery_digests=digests,
        )
    return Account(
        username=user.username,
        password=user.password,
        email=user.email,
        is_active=user.is_active,
        identity=Identity.objects.filter(user=user).values_list("digest", flat=True).first(),
        device=device,
        role=member.role,
        is_from_groups=member.is_from_groups,
    )


def match(accounts: Sequence[Account], choices: Choices) -> list[Match]:
    """Raises if an account here has a member's name, and may be somebody else's."""
    if unknown := sorted(choices.keys() - {account.username for account in accounts}):
        raise Invalid({"--member": f"The project has no member named {unknown[0]!r}."})
    matches, doubtful, new_names = [], [], set()
    for account in accounts:
        name = account.username
        if name in choices:
            matches += [Match(account, _chosen(choices[name]))] if choices[name] else []
        elif user := _proven(account):
            matches.append(Match(account, user))
        elif name.lower() in new_names or User.objects.filter(username__iexact=name).exists():
            doubtful.append(name)
        else:
            new_names.add(name.lower())
            matches.append(Match(account, None))
    if doubtful:
        first = doubtful[0]
        raise Conflict(
            f"Accounts here have the names of these members, and may be other people's: "
            f"{', '.join(doubtful)}. For each, say which account is theirs, as in "
            f"--member {first}={first}, or leave them out with --member {first}="
        )
    taken = [each.user for each in matches if each.user]
    if twice := [user.username for user in taken if taken.count(user) > 1]:
        raise Invalid({"--member": f"Two members would share the account {twice[0]}."})
    return matches


def _chosen(username: str) -> User:
    if not (user := users.named(username)):
        raise Invalid({"--member": f"There is no account named {username!r} here."})
    return user


def _proven(account: Account) -> User | None:
    if account.identity:
        return User.objects.filter(identity__digest=account.identity).first()
    # A hash has a random salt, so two are equal only if one was copied from the other.
    namesake = User.objects.filter(username=account.username).first()
    return namesake if namesake and namesake.password == account.password != "" else None


def admit(project: Project, matches: Sequence[Match], keys: list[str]) -> None:
    """Call it in a transaction."""
    for account, user in matches:
        role = {"role": account.role, "is_from_groups": account.is_from_groups}
        Member.objects.create(project=project, user=user or _create(account, keys), **role)


def _create(account: Account, keys: list[str]) -> User:
    """They sign in as they did. Nobody is a superuser here for having been one there."""
    fields = account.model_dump(include={"username", "password", "email", "is_active"})
    user = User.objects.create(**fields)
    audit.record("user.create", user.username)
    if account.identity:
        Identity.objects.create(user=user, digest=account.identity)
    if device := account.device:
        old = Authenticator(user_id=device.user_id, ciphertext=device.ciphertext)
        if (secret := totp.unseal(old, keys)) is None:
            raise Conflict(f"No key decrypts the two-step sign-in of {user.username}.")
        new = Authenticator.objects.create(
            user=user, ciphertext=totp.seal(secret, user.pk), used_step=device.used_step
        )
        codes = [RecoveryCode(authenticator=new, digest=each) for each in device.recovery_digests]
        RecoveryCode.objects.bulk_create(codes)
    return user
