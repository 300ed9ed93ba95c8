"""The webhook URLs that chat services hand out. They would reject Tickwork's own JSON."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

OWN_FORMAT = "#json"  # At the end of a URL, it asks for Tickwork's JSON whatever the host.

_READ_BY_APPRISE = re.compile(
    r"""hooks\.slack(-gov)?\.com | chat\.googleapis\.com | (media\.)?guilded\.gg
    | .+\.logic\.azure\.[a-z]+ | .+\.api\.(power|apps)platform(\.[a-z]+)+
    | webexapis\.com | api\.ciscospark\.com | inbots\.zoom\.us | api\.flock\.com | .+\.ryver\.com
    | cliq\.zoho(cloud)?(\.[a-z]+)+ | open\.larksuite\.com | qyapi\.weixin\.qq\.com | ntfy\.sh""",
    re.VERBOSE,
)
_DISCORD = re.compile(r"((canary|ptb)\.)?discord(app)?\.com")
_DISCORD_PATH = re.compile(r"/api(?:/v[0-9]+)?/webhooks/([0-9]+/[\w-]+)(?:/slack|/github)?/?")
_TEAMS_CONNECTOR = re.compile(r".+\.webhook\.office\.com|outlook\.office(365)?\.com")
# Mattermost's and Rocket.Chat's, which may be on any host.
_SELF_HOSTED_CHAT = re.compile(r".*/hooks/([a-z0-9]{26}|\w{17,24}/[\w%-]{32,})/?")


def for_apprise(url: str) -> str | None:
    """The URL as Apprise reads it, if its host is that of a service with a format of its own."""
    if url.endswith(OWN_FORMAT):
        return None
    parts = urlsplit(url)
    host, query = parts.hostname or "", dict(parse_qsl(parts.query))
    if _DISCORD.fullmatch(host):
        found = _DISCORD_PATH.fullmatch(parts.path)
        options = {"thread": query["thread_id"]} if "thread_id" in query else {}
        return f"discord://{found[1]}/?{urlencode(options)}".rstrip("/?") if found else url
    if host == "oapi.dingtalk.com":
        return f"dingtalk://{query.get('access_token', '')}"
    if host == "open.feishu.cn":
        return f"feishu://{parts.path.rstrip('/').rpartition('/')[2]}"
    return url if _READ_BY_APPRISE.fullmatch(host) else None


def takes_only_text(url: str) -> bool:
    """Whether it wants `{"text": ...}`. Apprise has no plugin for the older webhooks of Teams."""
    host = urlsplit(url).hostname or ""
    return bool(_TEAMS_CONNECTOR.fullmatch(host)) and not url.endswith(OWN_FORMAT)


def may_want_text(url: str) -> bool:
    """Whether it looks like a chat's, which shows the field `text` and ignores the others."""
    return bool(_SELF_HOSTED_CHAT.fullmatch(urlsplit(url).path))
