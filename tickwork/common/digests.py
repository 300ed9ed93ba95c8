import hashlib


def digest(text: str) -> str:
    """Its SHA-256, for text that is to be recognised again but not stored."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
