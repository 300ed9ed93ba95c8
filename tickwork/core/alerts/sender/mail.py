"""One plain-text mail, through the operator's server."""

import smtplib
import ssl
from email.message import EmailMessage
from urllib.parse import SplitResult, unquote, urlsplit

from tickwork.core.alerts.sender.outcome import Outcome, Undelivered, is_permanent_reply, target_key
from tickwork.core.alerts.sender.send_request import SendRequest

_LOGIN_REQUIRED = 530


def send(request: SendRequest, outcome: Outcome) -> None:
    """To those recipients who have neither got it nor been refused for good."""
    everyone = request.recipients
    waiting = [each for each in everyone if target_key(each) not in outcome.settled]
    refused = _submit(request, waiting) if waiting else {}
    put_off = []
    for address in waiting:
        if address not in refused:
            outcome.settled[target_key(address)] = ""
            continue
        code, which = refused[address][0], f"{everyone.index(address) + 1} of {len(everyone)}"
        words = f"The mail server answered {code} for recipient {which}."
        if _is_permanent(code):
            outcome.settled[target_key(address)] = words
        else:
            put_off.append(words)
    if put_off:
        raise Undelivered(" ".join(put_off))
    outcome.raise_refusals()


def _submit(request: SendRequest, recipients: list[str]) -> dict[str, tuple[int, bytes]]:
    """Return the refusal of each who did not get it."""
    mail = EmailMessage()
    # The library would decode an "encoded word", which can spell anything, even a line break.
    mail["Subject"] = request.title.replace("=?", "= ?")
    mail["To"] = ", ".join(request.recipients)
    for name, value in request.headers.items():
        mail[name] = value
    mail.set_content(request.body, cte="quoted-printable")
    try:
        return _connect(urlsplit(request.url)).send_message(mail, to_addrs=recipients)
    except smtplib.SMTPRecipientsRefused as error:
        # Nobody got it. After a 421 the library gives up, and lists only those refused so far.
        return dict.fromkeys(recipients, (421, b"")) | error.recipients
    except smtplib.SMTPAuthenticationError:
        raise Undelivered("The mail server refused the login of TICKWORK_SMTP_URL.") from None
    except smtplib.SMTPResponseException as error:
        words = f"The mail server answered {error.smtp_code}."
        raise Undelivered(words, is_permanent=_is_permanent(error.smtp_code)) from None


def _is_permanent(code: int) -> bool:
    """A bad login is not the message's fault, so the message waits until the login is mended."""
    return is_permanent_reply(code) and code != _LOGIN_REQUIRED


def _connect(url: SplitResult) -> smtplib.SMTP:
    host, tls = url.hostname or "", ssl.create_default_context()
    server: smtplib.SMTP
    if url.scheme == "smtps":
        server = smtplib.SMTP_SSL(host, url.port or 465, context=tls)
    else:
        server = smtplib.SMTP(host, url.port or 25)
        server.ehlo_or_helo_if_needed()
        # The relay on a machine itself seldom has a certificate for its loopback name.
        is_local = host in ("localhost", "127.0.0.1", "::1")
        if server.has_extn("starttls") and (url.username or not is_local):
            server.starttls(context=tls)
        elif url.username and not is_local:
            raise Undelivered("The mail server offers no STARTTLS, so the password was not sent.")
    if url.username:
        server.login(unquote(url.username), unquote(url.password or ""))
    return server
