"""What a page's view knows of its request."""

from datetime import datetime

from django.http import HttpRequest
from django.urls import ResolverMatch
from django_htmx.middleware import HtmxDetails

from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.models import Project
from tickwork.core.projects.visibility import Visibility


class PageRequest(HttpRequest):
    """The request that a page's view is given."""

    htmx: HtmxDetails
    now: datetime
    resolver_match: ResolverMatch
    actor: Actor
    project: Project
    rank: Rank  # The actor's, in the project.
    visibility: Visibility  # Of the cluster.
    by: str  # The user's name.
