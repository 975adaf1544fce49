"""TLS and SASL settings, checked once for both of the Kafka clients."""

import ssl
from pathlib import Path
from typing import Any, Literal

import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.secret import Secret, conceal


class Tls(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Files are PEM. The server's certificate is always verified."""

    ca_file: Path | None = None
    """The authorities to trust, in place of the system's."""
    certificate_file: Path | None = None
    """This client's certificate, for mutual TLS."""
    key_file: Path | None = None
    """Its key, unless that is in the certificate's file."""
    key_password: Secret | None = None
    verify_host_name: bool = True

    def __post_init__(self) -> None:
        if self.certificate_file is None and (self.key_file or self.key_password):
            raise InputError("a key needs its certificate_file")
        conceal(self, "key_password")

    def context(self) -> ssl.SSLContext:
        """For Python's own sockets. Raises if a file is unfit."""
        for name in ("ca_file", "certificate_file", "key_file"):
            if (path := getattr(self, name)) is not None:
                _check_readable(name, Path(path))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.verify_host_name
        if self.ca_file is None:
            context.load_default_certs()
        else:
            _load_certificates(context, "ca_file", self.ca_file)
        if self.certificate_file is not None:
            self._load_identity(context, self.certificate_file)
        return context

    def config(self) -> dict[str, Any]:
        """For librdkafka, whose own complaints about files are OpenSSL's codes."""
        self.context()
        system = ssl.get_default_verify_paths()
        settings = {
            "ssl.ca.location": self.ca_file or system.cafile or system.capath,
            "ssl.certificate.location": self.certificate_file,
            "ssl.key.location": self.key_file or self.certificate_file,
            "ssl.key.password": self.key_password and self.key_password.reveal(),
            "ssl.endpoint.identification.algorithm": "https" if self.verify_host_name else "none",
        }
        return {name: str(value) for name, value in settings.items() if value is not None}

    def _load_identity(self, context: ssl.SSLContext, certificate: Path) -> None:
        key, is_encrypted = self.key_file or certificate, False

        # Without this, OpenSSL would wait for a password from the terminal.
        def password() -> str:
            nonlocal is_encrypted
            is_encrypted = True
            if self.key_password is None:
                raise InputError(f"the key in {key} is encrypted: set key_password")
            return self.key_password.reveal()

        _load_certificates(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "certificate_file", certificate)
        try:
            context.load_cert_chain(certificate, key, password)
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise InputError(f"the key in {key} is not that of {certificate}") from None
            if is_encrypted:
                raise InputError(f"key_password does not open the key in {key}") from None
            raise InputError(f"{key} holds no usable private key in PEM format") from None


class Sasl(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: str
    password: Secret
    allow_cleartext: bool = False
    """Log in without TLS, where anyone on the network can read or guess at the password."""

    def __post_init__(self) -> None:
        if not self.username:
            raise InputError("the username is empty")
        conceal(self, "password")

    def config(self) -> dict[str, Any]:
        return {
            "sasl.mechanism": self.mechanism,
            "sasl.username": self.username,
            "sasl.password": self.password.reveal(),
        }


def _check_readable(name: str, path: Path) -> None:
    if "-----BEGIN" in str(path):
        raise InputError(f"{name} takes the path of a file, not what is in it")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read the {name} {path}: {error.strerror}") from None


def _load_certificates(context: ssl.SSLContext, name: str, path: Path) -> None:
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(f"the {name} {path} holds no certificate in PEM format") from None
