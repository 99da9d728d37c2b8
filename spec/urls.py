"""Keeps the passwords and signatures in URLs out of messages, metadata and reports."""

from __future__ import annotations

import re

_SECRETS = re.compile(
    r"""
    (?P<scheme>[a-z]{2}:[/\\]{1,2}) [^/\\\s?]+ @      # a user and password
    | (?<=\S) \? [\w%.~-]+ (?: [=&] \S* | [\w%.~-]{15} ) (?<![.,:;'")])  # a query, or a bare token
    | \ ? \b password= (?: '[^']*' | \S+ )            # in a database's connection string
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_web_address(text: str) -> bool:
    """Whether the text is an HTTP or HTTPS address. Never look for such a name on the disk."""
    return bool(re.match(r"https?://[^/\s]", text, re.IGNORECASE))


def without_secrets(text: str) -> str:
    """The text without the login and the query of any URL in it."""
    return _SECRETS.sub(lambda found: found["scheme"] or "", text)


def source_title(source: str) -> str:
    """The short name of a file, folder or URL, for messages and metadata."""
    name, _, layer = source.partition("|layername=")
    if "://" in name:
        name = re.split("[?#]", name)[0]
    file_name = re.split(r"[/\\]", without_secrets(name).rstrip("/\\"))[-1]
    return f"{file_name} {without_secrets(layer)}".strip()
