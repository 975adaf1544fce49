"""Apache Kafka with an authorizer, and a listener for each way of connecting."""

import re
import secrets
import shlex
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from support.brokers import brokers_from_maven, free_port

# With what each format and client could trip over.
PASSWORD = f"{secrets.token_hex(8)} é=,'$"
KEY_PASSWORD = secrets.token_hex(8)
LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "ELSEWHERE": "SSL",
    "LOGIN": "SASL_SSL",
    "CLEAR": "SASL_PLAINTEXT",
}
PROPERTIES = """
listeners=PLAINTEXT://127.0.0.1:{{port}},CONTROLLER://127.0.0.1:{{controller_port}},{listeners}
advertised.listeners=PLAINTEXT://127.0.0.1:{{port}},{listeners}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,{protocols}
inter.broker.listener.name=PLAINTEXT
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/ca.pem
ssl.principal.mapping.rules=RULE:^.*CN=([^,]*).*$/$1/,DEFAULT
listener.name.mutual.ssl.client.auth=required
listener.name.elsewhere.ssl.keystore.location={folder}/elsewhere.pem
connection.failed.authentication.delay.ms=0
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.clear.sasl.enabled.mechanisms=PLAIN
listener.name.clear.plain.sasl.jaas.config={plain}
listener.name.login.plain.sasl.jaas.config={plain}
listener.name.login.scram-sha-256.sasl.jaas.config={scram}
listener.name.login.scram-sha-512.sasl.jaas.config={scram}
"""
MODULES = "org.apache.kafka.common.security"


@dataclass
class SecureBroker:
    admin: Connection
    """Plain text, as a superuser."""
    ports: dict[str, int]
    folder: Path
    """Has ca.pem, and what `identity` makes."""
    authority: trustme.CA

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def identity(self, user, authority=None):
        """The files of a client's certificate and of its key, which `KEY_PASSWORD` opens."""
        issued = (authority or self.authority).issue_cert("client.test", common_name=user)
        certificate, key = self.folder / f"{user}.pem", self.folder / f"{user}.key"
        issued.cert_chain_pems[0].write_to_path(certificate)
        key.write_bytes(
            serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.BestAvailableEncryption(KEY_PASSWORD.encode()),
            )
        )
        return certificate, key

    def set_password(self, user, password=PASSWORD):
        """For SCRAM. PLAIN knows only `admin` and `publish`."""
        admin = AdminClient(self.admin.config())
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            kind = ScramCredentialInfo(mechanism, 4096)
            change = UserScramCredentialUpsertion(user, kind, password.encode())
            admin.alter_user_scram_credentials([change])[user].result()


def _write_broker_identity(authority, host, path):
    issued = authority.issue_cert(host)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    # Kafka reads only PKCS #8.
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
    text = key.private_bytes(*form, serialization.NoEncryption())
    path.write_bytes(text + issued.cert_chain_pems[0].bytes())


@contextmanager
def secure_broker(folder):
    authority, ports = trustme.CA(), {name: free_port() for name in LISTENERS}
    authority.cert_pem.write_to_path(folder / "ca.pem")
    _write_broker_identity(authority, "127.0.0.1", folder / "broker.pem")
    _write_broker_identity(authority, "elsewhere.test", folder / "elsewhere.pem")
    escaped = PASSWORD.replace("é", "\\u00e9")
    users = " ".join(f'user_{user}="{escaped}"' for user in ("admin", "publish"))
    properties = PROPERTIES.format(
        folder=folder,
        listeners=",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        protocols=",".join(f"{name}:{protocol}" for name, protocol in LISTENERS.items()),
        plain=f"{MODULES}.plain.PlainLoginModule required {users};",
        scram=f"{MODULES}.scram.ScramLoginModule required;",
    )
    with brokers_from_maven(1, properties) as brokers:
        yield SecureBroker(Connection(brokers[1].address), ports, folder, authority)


def allow(secure, user, *rights):
    """Each right is an operation, a kind of resource and its name."""
    bindings = [
        AclBinding(
            *(ResourceType[kind.upper()], name, ResourcePatternType.LITERAL, f"User:{user}", "*"),
            *(AclOperation[operation.upper()], AclPermissionType.ALLOW),
        )
        for operation, kind, name in rights
    ]
    admin = AdminClient(secure.admin.config())
    for answer in admin.create_acls(bindings).values():
        answer.result()
    # The broker applies its metadata in order, so it has the ACLs once it has a later topic.
    Cluster(secure.admin).ensure({f"after.{time.monotonic_ns()}": {}}, 1)


def printed_rights(script):
    rights = set()
    for line in re.findall(r"^kafka-acls.sh .*", script, re.MULTILINE):
        (_, whom), (_, operation), *resources = (
            word.removeprefix("--").split("=") for word in shlex.split(line)[3:]
        )
        rights |= {(whom.removeprefix("User:"), operation, *each) for each in resources}
    return rights
