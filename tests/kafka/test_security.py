"""TLS, SASL and ACLs, against Apache Kafka."""

import asyncio
import json
import re
import traceback
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme
from aiokafka import AIOKafkaConsumer
from confluent_kafka.admin import (
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from faust.transport.drivers.aiokafka import credentials_to_aiokafka_auth
from support import user_model
from support.agents import Agent, attacked_records
from support.commands import call, wait_for
from support.secure_broker import KEY_PASSWORD, PASSWORD, allow, printed_rights
from support.topics import epsilon_on, produce, read, wait_until_committed

from driftsieve.agents.credentials import faust_credentials
from driftsieve.agents.provision import provision
from driftsieve.agents.settings import Watch
from driftsieve.demo.processes import components
from driftsieve.errors import DriftsieveError
from driftsieve.topics.connection import AccessError, Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader
from driftsieve.topics.security import Sasl, Tls
from driftsieve.topics.sender import Sender
from driftsieve.verifier_workers.inbox import Inbox

SECRETS = (PASSWORD[:16], KEY_PASSWORD)


def trusting(secure, **more):
    return Tls(ca_file=secure.folder / "ca.pem", **more)


def identified(secure, user, authority=None, **changes):
    certificate, key = secure.identity(user, authority)
    files = {"certificate_file": certificate, "key_file": key, "key_password": KEY_PASSWORD}
    return trusting(secure, **files | changes)


def login(mechanism="SCRAM-SHA-512", user="admin", password=PASSWORD, **more):
    return Sasl(mechanism=mechanism, username=user, password=password, **more)


def as_user(secure, user):
    return Connection(secure.address("MUTUAL"), identified(secure, user))


def keeps_secrets(text):
    return not any(secret in text for secret in SECRETS)


async def join_with_faust_credentials(connection):
    credentials = credentials_to_aiokafka_auth(faust_credentials(connection))
    consumer = AIOKafkaConsumer(bootstrap_servers=connection.servers, **credentials)
    try:
        await consumer.start()
        return await consumer.topics()
    finally:
        await consumer.stop()


def test_both_clients_connect_in_every_way(secure, topic):
    Cluster(secure.admin).ensure({topic: {}}, 1)
    ways = [
        ("TLS", trusting(secure), None),
        ("ELSEWHERE", trusting(secure, verify_host_name=False), None),
        ("MUTUAL", identified(secure, "admin"), None),
        ("LOGIN", trusting(secure), login("PLAIN")),
        ("LOGIN", trusting(secure), login("SCRAM-SHA-256")),
        ("LOGIN", trusting(secure), login("SCRAM-SHA-512")),
        ("CLEAR", None, login("PLAIN", allow_cleartext=True)),
    ]
    for listener, tls, sasl in ways:
        connection = Connection(secure.address(listener), tls, sasl)
        assert topic in connection.check(60).topics
        assert topic in asyncio.run(join_with_faust_credentials(connection))


def test_the_systems_authorities_serve_both_clients(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.folder / "ca.pem"))
    connection = Connection(secure.address("LOGIN"), sasl=login())
    assert set(connection.check(60).topics) >= asyncio.run(join_with_faust_credentials(connection))


def test_aiokafka_too_verifies_the_broker(secure):
    for listener, tls in (("TLS", True), ("ELSEWHERE", trusting(secure))):
        with pytest.raises(Exception, match="Unable to bootstrap"):
            asyncio.run(join_with_faust_credentials(Connection(secure.address(listener), tls)))


def test_each_mistake_is_named(secure):
    tls, folder = trusting(secure), secure.folder
    other_key, stranger = secure.identity("other")[1], identified(secure, "who", trustme.CA())
    mistakes = [
        ("LOGIN", tls, login("PLAIN", password=PASSWORD + "x"), "refused the login"),
        ("LOGIN", tls, login(password=PASSWORD + "x"), "refused the login"),
        ("CLEAR", None, login(allow_cleartext=True), "does not offer this SASL mechanism"),
        ("TLS", tls, login(), "takes no SASL login"),
        ("TLS", True, None, "certificate that is not trusted"),
        ("ELSEWHERE", tls, None, "for another host"),
        ("MUTUAL", tls, None, "client certificate"),
        ("MUTUAL", stranger, None, "client certificate"),
        ("MUTUAL", identified(secure, "a", key_password=None), None, "is encrypted: set key_pass"),
        ("MUTUAL", identified(secure, "b", key_password=PASSWORD), None, "does not open the key"),
        ("MUTUAL", identified(secure, "c", key_file=other_key), None, "is not that of"),
        ("MUTUAL", identified(secure, "d", key_file=None), None, "holds no usable private key"),
        ("TLS", Tls(ca_file=folder / "absent.pem"), None, "ca_file .*absent.pem: No such file"),
        ("TLS", Tls(ca_file=other_key), None, "holds no certificate"),
        ("TLS", None, None, "hung up, so it may want TLS"),
        ("LOGIN", tls, None, "hung up, so it may want a login"),
        # The default keeps the password from a port without TLS.
        ("CLEAR", None, login("PLAIN"), "a port without TLS"),
    ]

    def attempt(listener, tls, sasl, words):
        with pytest.raises(DriftsieveError, match=words) as caught:
            Connection(secure.address(listener), tls, sasl).check()
        assert keeps_secrets("".join(traceback.format_exception(caught.value)))

    with ThreadPoolExecutor(4) as pool:
        # Those that take the whole wait go first.
        list(pool.map(lambda mistake: attempt(*mistake), reversed(mistakes)))


def test_a_service_does_not_wait_out_a_refused_login(secure, topic):
    """As after a change of password, when a running client has to connect again."""
    wrong = Connection(secure.address("LOGIN"), trusting(secure), login(password="outdated"))
    reader, sender = Reader(wrong, Patience(endless=True)), Sender(wrong, Patience(endless=True))
    sender.send(topic, 0, b"")
    for wait in (sender.flush, lambda: reader.extent(topic, 0)):
        with pytest.raises(AccessError, match="refused the login"):
            wait()


def test_a_missing_right_is_named(secure, topic):
    watch, cluster = Watch(topic=topic, label="y"), Cluster(user := as_user(secure, "needy"))
    ours, admin = [watch.topics[role] for role in watch.roles], Cluster(secure.admin)
    admin.ensure({topic: {}}, 1)
    with pytest.raises(AccessError, match=f"see the topic {topic}"):
        cluster.partitions(topic)
    allow(secure, "needy", *(("Read", "topic", name) for name in (topic, *ours)))
    with pytest.raises(AccessError, match=r"create the topic .* `driftsieve topics`"):
        provision(cluster, watch, 1)
    provision(admin, watch, 1)
    allow(secure, "needy", *(("Write", "topic", name) for name in ours if "quarant" not in name))
    with pytest.raises(AccessError, match=r"not allow Write on the topic \S+quarantine$"):
        provision(cluster, watch, 1)
    inbox = Inbox(user, "theirs", watch.topics[Role.MISCLASSIFIED], Reader(user), 1)
    with pytest.raises(AccessError, match="in the group theirs"):
        wait_for(lambda: inbox.fetch(0.1), "the refusal")


def documented_rights(monitor, inputs):
    page = (Path(__file__).parents[2] / "docs/security.md").read_text()
    rights = set()
    for who, operation, kind, cell in re.findall(
        r"^\| (agent|verifier|publish|reset|operator) \| (\w+) \| (topic|group) \| (.*) \|$",
        page,
        re.M,
    ):
        names = re.findall(r"`(.+?)`", cell) + inputs[: ("your" in cell) + ("labels" in cell)]
        for name in names:
            name = f"driftsieve.NAME{name}" if name.startswith(".") else name
            rights.add((who, operation, kind, name.replace("NAME", monitor)))
    return rights


SETTINGS = """
checkpoint_seconds = 0.3
metrics.port = 0
verifier = {{ metrics_port = 0, device = "cpu" }}

[kafka]
bootstrap = "{address}"
tls.ca_file = "{folder}/ca.pem"

[[monitors]]
topic = "{topic}"
label = "label"
warm_up = 500
ignore = ["guess", "build"]
id = "id"
labels = {{ topic = "{topic}.labels", order_seconds = 0 }}

[[monitors]]
name = "{topic}.own"
topic = "{topic}"
label = "label"
warm_up = 500
prediction = "guess"
model_version = "build"
id = "id"
epsilon_of = "user"
"""


def test_the_documented_acls_suffice_and_no_secret_shows(secure, topic, tmp_path, start):
    config, monitors, admin = tmp_path / "site.toml", (topic, f"{topic}.own"), secure.admin
    shared = SETTINGS.format(address=secure.address("LOGIN"), folder=secure.folder, topic=topic)
    config.write_text(shared)
    (tmp_path / "password").write_text(PASSWORD + "\n")

    def logged_in(user, mechanism):
        sasl = {"MECHANISM": mechanism, "USERNAME": user, "PASSWORD": PASSWORD}
        return {"CONFIG": config} | {f"KAFKA__SASL__{key}": text for key, text in sasl.items()}

    def with_lines(name, lines):
        (path := tmp_path / f"{name}.toml").write_text(shared.replace("tls.ca", f"{lines}\ntls.ca"))
        return path

    inputs = [topic, f"{topic}.labels"]
    Cluster(admin).ensure({name: {} for name in inputs}, 1)
    call("topics", "--create", **logged_in("admin", "SCRAM-SHA-256"))
    users = ("agent", "verifier", "publish", "reset", "operator")
    principals = (f"--principal={user}=User:{user}" for user in users)
    script = call("topics", "--acls", *principals, CONFIG=config)
    documented = set().union(*(documented_rights(name, inputs) for name in monitors))
    rights = printed_rights(script)
    unused = [f"driftsieve.{topic}.{role}" for role in ("networks", "own.joined", "own.join-steps")]
    assert rights == {right for right in documented if right[3] not in unused}
    rights.add(("replay", "Write", "topic", topic))
    for user in (*users, "replay"):
        secure.set_password(user)
        allow(secure, user, *(right[1:] for right in rights if right[0] == user))
    with pytest.raises(AccessError):
        Cluster(as_user(secure, "agent")).ensure({f"driftsieve.{topic}.other": {}}, 1)

    scram = 'mechanism = "SCRAM-SHA-512", username = "agent", password = { file = "password" }'
    agent_file = with_lines("agent", f"sasl = {{ {scram} }}")
    certificate, key = secure.identity("verifier")
    identity = f'tls.certificate_file = "{certificate}"\ntls.key_file = "{key}"'
    verifier_file = with_lines("verifier", f'{identity}\ntls.key_password = "{KEY_PASSWORD}"')
    agent = start("agent", "--config", agent_file)
    verifier = start("verifier", "--config", verifier_file, "--bootstrap", secure.address("MUTUAL"))

    network = user_model.write_onnx(tmp_path / "v1.onnx", 10)
    ranges = user_model.write_ranges(tmp_path / "ranges.csv")
    publish = ("publish", network, "--monitor", monitors[1], "--version=v1", "--ranges", ranges)
    publish += tuple(f"--class={name}" for name in user_model.CLASSES)
    said = call(*publish, **logged_in("publish", "PLAIN"))
    rows = user_model.records([10] * 1500, 10, ["v1"] * 1500).to_records()
    rows = [row | {"id": number} for number, row in enumerate(rows)]
    produce(admin, inputs[1], [{"id": row["id"], "label": row["label"]} for row in rows])
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    replay = ("replay", tmp_path / "rows.csv", "--topic", topic)
    said += call(*replay, **logged_in("replay", "SCRAM-SHA-256"))
    produce(admin, topic, [b"no JSON"])

    agent.wait_until_it_says(r"(?s)(watching.*){2}")
    verifier.wait_until_it_says("serving")
    for name in monitors:
        wait_for(lambda name=name: epsilon_on(admin, name), f"epsilon* of {name}")
        wait_until_committed(admin, f"driftsieve.{name}", topic)
        wait_until_committed(admin, "driftsieve.verifiers", f"driftsieve.{name}.misclassified")
        wait_until_committed(admin, f"driftsieve.{name}", f"driftsieve.{name}.epsilon")
        assert read(admin, f"driftsieve.{name}.clean")
        assert len(read(admin, f"driftsieve.{name}.dead-letter")) == 1
    for service in (agent, verifier):
        address = service.wait_until_it_says(r"metrics at (\S+)")[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
            said += page.read().decode()
        service.process.terminate()
    agent.process.wait(60)
    resumed = start("agent", "--config", agent_file)
    resumed.wait_until_it_says(r"(?s)(watching.*){2}")
    assert "resuming at offset 1501" in (resumed.log)
    status = json.loads(call("status", "--json", **logged_in("operator", "SCRAM-SHA-512")))
    for each in status["monitors"]:
        assert (each["state"], each["agents"], each["lag"]) == ("caught up", 1, 0)
        assert each["waiting"] > 0 == each["verifier_lag"]
    assert [len(each["partitions"]) for each in status["monitors"]] == [2, 1]
    said += call("reset", "--monitor", topic, **logged_in("reset", "SCRAM-SHA-512"))
    for service in (agent, verifier):
        service.stop()
    assert "ERROR" not in agent.log + verifier.log + resumed.log

    # Rights that are taken away stop a running agent.
    anything = (ResourcePatternType.ANY, "User:agent", None, AclOperation.READ)
    reading = AclBindingFilter(ResourceType.ANY, None, *anything, AclPermissionType.ALLOW)
    client = AdminClient(admin.config())
    client.delete_acls([reading])[reading].result()
    assert resumed.process.wait(120) == 1
    assert re.search("ACLs do not allow|authorization failed", resumed.log.splitlines()[-1])
    assert "Traceback" not in resumed.log
    said += agent.log + verifier.log + resumed.log
    for name in monitors:
        for role in (Role.EVENTS, Role.INCIDENTS, Role.STATE, Role.TIMELINE, Role.DEAD_LETTER):
            messages = read(admin, MonitorTopics(name)[role])
            said += str([(each.value(), each.headers()) for each in messages])
    assert keeps_secrets(said)


def test_an_upgrade_needs_no_new_right_and_an_operator_needs_the_printed_ones(
    secure, topic, tmp_path, monkeypatch
):
    agent = Agent(secure.admin, topic)
    agent.feed(attacked_records())
    (incident,), topics = agent.incident_ids(), agent.watch.topics
    certificate, key = secure.identity(user := f"operator-{topic}")
    files = {"CA_FILE": secure.folder / "ca.pem", "CERTIFICATE_FILE": certificate, "KEY_FILE": key}
    variables = {f"KAFKA__TLS__{k}": v for k, v in (files | {"KEY_PASSWORD": KEY_PASSWORD}).items()}

    def as_operator(*arguments):
        return call(*arguments, KAFKA__BOOTSTRAP=secure.address("MUTUAL"), **variables)

    with pytest.raises(AccessError, match=f"see the topic {topics[Role.EVENTS]}"):
        as_operator("status", topic)
    allow(secure, user, ("Read", "topic", topics[Role.EVENTS]))
    with pytest.raises(AccessError, match=f"see the topic {topics[Role.INCIDENTS]}"):
        as_operator("status", topic)
    # An account that may check the agent's topics, and has never heard of `releases`.
    older = (topic, *(topics[role] for role in agent.watch.roles))
    looks = ("Describe", "Describe_Configs")
    allow(secure, user, *((look, "topic", name) for name in older for look in looks))
    for option in ("--check", "--create"):
        assert "releases is left out" in as_operator("topics", "--topic", topic, option)
    with pytest.raises(AccessError, match=f"describe the group {topics.group}"):
        as_operator("status", topic)

    options = ("topics", "--topic", topic, "--bootstrap", secure.admin.bootstrap)
    printed = printed_rights(call(*options, "--acls"))
    rights = [right[1:] for right in printed if right[0] == "driftsieve-operator"]
    allow(secure, user, *(right for right in rights if right[0] != "Write"))
    assert re.search(rf"{topic} +stopped", as_operator("status"))
    assert "Found 1 poisoning" in as_operator("report", topic, "-o", tmp_path / "page.html")
    with monkeypatch.context() as hasty:
        hasty.setattr("driftsieve.topics.creation._APPEAR_SECONDS", 0)
        with pytest.raises(AccessError, match=r"create the topic \S+releases.*`driftsieve topics`"):
            as_operator("release", incident, "--yes")
    call(*options, "--create")
    with pytest.raises(AccessError, match=r"not allow Write on the topic \S+clean, Write"):
        as_operator("release", incident, "--yes")
    allow(secure, user, *(right for right in rights if right[0] == "Write"))
    held = len(read(secure.admin, topics[Role.QUARANTINE]))
    assert f"Released {held:,} rows" in as_operator("release", incident, "--yes")


def test_the_demos_children_log_in_with_no_secret_in_their_arguments(secure, topic, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CONFIG", "meant-for-the-parent.toml")
    connection = Connection(secure.address("LOGIN"), identified(secure, "admin"), login())
    with components(connection) as running:
        running.start("replay", "sea", "--rows=7", f"--topic={topic}")
        assert keeps_secrets(" ".join(running._running["replay"].args))
        wait_for(lambda: running.check() or running.has_said("replay", "Wrote"), "the replay")
    assert len(read(secure.admin, topic)) == 7
