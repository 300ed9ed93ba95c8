"""Errors in words of our own: a library's may quote the URL, which is a secret."""

import os
import socket
import ssl

from tickwork.core.alerts.sender.outcome import Undelivered


def explain(error: BaseException) -> str:
    match error:
        case Undelivered():
            return str(error)
        case socket.gaierror():
            return "The receiver's host name could not be resolved."
        case ssl.SSLCertVerificationError():
            return "The receiver's TLS certificate is not trusted, or is for another name."
        case ssl.SSLError():
            return "TLS failed. Check that the receiver speaks it on that port."
        case TimeoutError():
            return "The receiver did not answer in time."
        case OSError(errno=int(number)):
            return f"The connection failed: {os.strerror(number)}."
        case _ if cause := error.__cause__ or error.__context__:
            return explain(cause)
        case _:
            return f"The exchange with the receiver broke off ({type(error).__name__})."
