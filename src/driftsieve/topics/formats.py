"""The formats that a user's records may have, and where their schemas are."""

from typing import Literal
from urllib.parse import urlsplit

import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.secret import Secret, conceal
from driftsieve.topics.security import Tls

Format = Literal["json", "avro", "protobuf", "json-schema", "arrow"]

SCHEMA_TYPES: dict[Format, str] = {"avro": "AVRO", "protobuf": "PROTOBUF", "json-schema": "JSON"}
"""The formats that need a registry, each with the registry's word for it."""

WRONG_SETTINGS = "check the format and registry settings"
"""Ends the reason of a dead letter that other settings might have read."""


class Registry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to reach a Schema Registry."""

    url: str
    """One address, or several with commas between them."""
    username: str | None = None
    password: Secret | None = None
    tls: Tls | None = None
    allow_cleartext: bool = False
    """Send the password to an http address too."""

    def __post_init__(self) -> None:
        conceal(self, "password")
        if "@" in self.url:
            raise InputError("give the registry's login as username and password, not in its url")
        for url in self.url.split(","):
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise InputError(
                    f"expected a registry as http://host:port or https://, got {url!r}"
                )
            if self.tls and parts.scheme != "https":
                raise InputError(f"the registry has TLS settings, so {url} must begin with https")
            if self.password and parts.scheme != "https" and not self.allow_cleartext:
                raise InputError(f"to send a password to {url}, set allow_cleartext = true")
        if (self.username is None) != (self.password is None):
            raise InputError("the registry needs both a username and a password, or neither")
