"""One plain-text mail, through the operator's server."""

import smtplib
import ssl
from email.message import EmailMessage
from urllib.parse import SplitResult, unquote, urlsplit

from tickwork.core.alerts.courier.errand import Errand, Undelivered

PARTLY_SENT = "The mail server put off some of the recipients."


def send(errand: Errand) -> None:
    mail = EmailMessage()
    # The library would decode an "encoded word", which can spell anything, even a line break.
    mail["Subject"] = errand.title.replace("=?", "= ?")
    for name, value in errand.headers.items():
        mail[name] = value
    mail.set_content(errand.body, cte="quoted-printable")
    try:
        refused = _connect(urlsplit(errand.url)).send_message(mail)
    except smtplib.SMTPRecipientsRefused:
        raise Undelivered("The mail server refused every recipient.") from None
    except smtplib.SMTPAuthenticationError:
        raise Undelivered("The mail server refused the login of TICKWORK_SMTP_URL.") from None
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.smtp_code}.") from None
    # The others have the mail, so only a refusal that may pass is worth sending it again.
    if any(code < 500 for code, _ in refused.values()):
        raise Undelivered(PARTLY_SENT)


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
