"""A name and password in an address: sent to its own server, and shown nowhere."""

import re
from urllib.parse import urlsplit

# Up to the last @, since a password may hold one. It may also hold a slash, unless that follows a port.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s]+@|[\w.%+-]+:(?!\d*/)[^\s\"'@]{1,256}@)")


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def with_credentials_of(lender: str, address: str) -> str:
    """Only if both name the same server."""
    ours, theirs = urlsplit(address), urlsplit(lender)
    if (ours.scheme, ours.netloc.lower()) != (theirs.scheme, theirs.netloc.rpartition("@")[2].lower()):
        return address
    return ours._replace(netloc=theirs.netloc).geturl()
