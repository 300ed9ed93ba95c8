"""The `http` task type."""

from __future__ import annotations

import re
import ssl
import zlib
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from urllib.parse import urljoin, urlsplit

from trigger.routines import escapes, http_client
from trigger.routines.http_addresses import Address, InvalidAddress, proxy_for
from trigger.routines.placeholders import PLACEHOLDER, fill, fill_json
from trigger.routines.program import PASSWORD_ADVICE, SHOWN_CHARACTERS, Failure, Program, describe

_KEPT_BYTES = 4 * (SHOWN_CHARACTERS + 1)  # A character takes up to 4.
_SHOWN_OF_ADDRESS = 500
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class HttpRequest(Program):
    def prepare(self) -> None:
        self._tls = ssl.create_default_context()
        with suppress(ImportError):  # A trigger has it, and may have no authorities of the system.
            import certifi

            self._tls.load_verify_locations(certifi.where())

    def run(self) -> None:
        method, url, headers = self.definition["method"], self._url(), self._headers()
        body = self._body(headers)
        # As it was written: a value in it may be a secret, which could be spelled another way.
        print(method, re.sub(r"(?<=://)[^/?#]*@", "", self.definition["url"], count=1))
        try:
            address = Address.parse(url)
            connection = http_client.connect(address, proxy_for(address), self._trust())
            answer = connection.request(method, headers, body)
            status = f"{answer.status} {answer.reason}".strip()
            if 300 <= answer.status < 400 and "Location" in answer.headers:
                # Its body is left out, as that repeats the whole address.
                status += f", which leads to {self._destination(url, answer)}"
                print(status)
            else:
                print(status)
                self._print_start(answer)
        except InvalidAddress as error:
            raise Failure(f"{error}. {PASSWORD_ADVICE}") from None
        except (OSError, HTTPException) as error:
            raise Failure(f"The request failed: {describe(error)}") from None
        if answer.status not in (self.definition["statuses"] or range(200, 300)):
            raise Failure(f"The server answered {status}")

    def _url(self) -> str:
        written: str = self.definition["url"]
        # A placeholder at the very start holds a URL, or the beginning of one.
        start = found[0] if (found := PLACEHOLDER.match(written)) else ""
        path, mark, query = written.removeprefix(start).partition("?")
        filled_path = fill(path, self.variables, escapes.for_url)
        if _dot_segments(filled_path) > _dot_segments(path):
            raise Failure("A value in the URL's path cannot be '.' or '..'")
        filled_query = fill(query, self.variables, escapes.for_url)
        return fill(start, self.variables).strip() + filled_path + mark + filled_query

    def _headers(self) -> http_client.Headers:
        headers = http_client.Headers(
            {
                "User-Agent": "Tickwork",
                "Accept": "*/*",
                "Accept-Encoding": "identity",
                "Idempotency-Key": self.routine.idempotency_key,
            }
        )
        for name, written in self.definition["headers"].items():
            value = fill(written, self.variables).strip()
            if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
                raise Failure(f"The header {name} would hold a line break or a control character")
            headers.set(name, value)
        return headers

    def _body(self, headers: http_client.Headers) -> bytes | None:
        body = self.definition["body"]
        if body is None:
            return None
        if isinstance(body, str):
            content_type = headers.setdefault("Content-Type", "text/plain; charset=utf-8")
            return fill(body, self.variables, escapes.for_body(content_type)).encode()
        headers.setdefault("Content-Type", "application/json")
        return fill_json(body, self.variables).encode()

    def _trust(self) -> ssl.SSLContext:
        if not (path := self.variables.get("SSL_CERT_FILE")):
            return self._tls
        try:
            return ssl.create_default_context(cafile=path)
        except OSError as error:
            raise Failure(f"Cannot use SSL_CERT_FILE {path}: {error.strerror}") from None

    def _destination(self, url: str, answer: HTTPResponse) -> str:
        """Where a redirect leads, without the parts that may hold a password or a token."""
        try:
            target = urlsplit(urljoin(url, answer.headers["Location"]))
        except ValueError:
            return "an invalid address"
        segments = target.path.partition(";")[0].split("/")
        if self.shortened(url, 2 * len(url)) != url:
            # The URL has a secret. A part of that, or another spelling, would not be masked.
            written = re.split(r"[/?]", self.definition["url"])
            segments = [each if not each or each in written else "***" for each in segments]
        address = f"{target.scheme}://{target.netloc.rpartition('@')[2]}{'/'.join(segments)}"
        return self.shortened(address, _SHOWN_OF_ADDRESS) + ("?..." if target.query else "")

    def _print_start(self, answer: HTTPResponse) -> None:
        # All of it is read, because a server may abandon its work when its client hangs up.
        start, size = bytearray(), 0
        for piece in http_client.pieces_of(answer):
            start += piece[: _KEPT_BYTES - len(start)]
            size += len(piece)
        if text := _as_text(bytes(start), answer):
            print(self.shortened(text).removesuffix("\n"))
            if len(text) > SHOWN_CHARACTERS:
                print(f"(The whole answer has {size:,} bytes.)")


def _dot_segments(path: str) -> int:
    return sum(segment in (".", "..") for segment in path.split("/"))


def _as_text(start: bytes, answer: HTTPResponse) -> str:
    try:
        if answer.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate"):
            start = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(start, _KEPT_BYTES)
        return start.decode(answer.headers.get_content_charset("utf-8"), "replace")
    except (zlib.error, LookupError, UnicodeError):
        return start.decode(errors="replace")
