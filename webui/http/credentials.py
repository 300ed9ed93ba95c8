"""Who a request comes from."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest
from ninja.security import HttpBearer

from tickwork.core.accounts import tokens
from tickwork.core.accounts.actors import Actor
from tickwork.core.models import Token


def actor_of(user: AbstractBaseUser | AnonymousUser) -> Actor | None:
    return Actor.of_user(user) if isinstance(user, User) and user.is_active else None


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return tokens.find(token.strip())
