"""Agents that exist only in the database."""

import secrets

from tickwork.core.db.clock import database_now
from tickwork.core.gateway.agents import credentials, join_tokens


def new_credential():
    return "twa_" + secrets.token_urlsafe(32)


def join_token(*groups, by="root", now=None, **terms):
    wish = join_tokens.JoinTokenRequest(groups=groups or ["edge"], **terms)
    return join_tokens.create(wish, by=by, now=now or database_now())[1]


def enrol(name="far", token=None, *, credential=None, now=None):
    """Return its credential."""
    credential = credential or new_credential()
    credentials.enrol(token or join_token(), name, credential, now or database_now())
    return credential
