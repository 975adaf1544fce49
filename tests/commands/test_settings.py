"""One settings file for a deployment, the environment on top of it, and its secrets."""

import os
import pprint
import re
import traceback
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings, strategies

from driftsieve.agents.settings import AgentSettings
from driftsieve.agents.settings_sources import as_variables
from driftsieve.errors import InputError
from driftsieve.topics.connection import Connection
from driftsieve.topics.secret import Secret
from driftsieve.topics.security import Sasl, Tls

PASSWORD = "s3cr3t-w0rd"
KAFKA = '[kafka]\nbootstrap = "kafka:9093"\n'
LOGIN = KAFKA + '[kafka.sasl]\nmechanism = "PLAIN"\nusername = "ann"\n'
SECURED = LOGIN + f'password = "{PASSWORD}"\n'


def monitor(topic, *lines):
    return "\n".join(["[[monitors]]", f'topic = "{topic}"', 'label = "y"', *lines, ""])


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(text, options=None, **variables):
        path = tmp_path / "site.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        for name, value in variables.items():
            monkeypatch.setenv(f"DRIFTSIEVE_{name}", value)
        return AgentSettings.read(path, options)

    return read


def test_a_single_monitor_table_still_works(read):
    (watch,) = read(KAFKA + '[monitor]\ntopic = "t"\nlabel = "y"', MONITOR__WARM_UP="700").watches
    assert (watch.topic, watch.label, watch.warm_up) == ("t", "y", 700)


def test_options_beat_variables_which_beat_the_file(read):
    found = read(
        "checkpoint_seconds = 9\n"
        + KAFKA
        + monitor("card.payments", "warm_up = 600", "longest_burst = 70")
        + monitor("t", 'name = "log-ins"'),
        {"metrics.port": 2},
        METRICS__PORT="1",
        METRICS__HOST="10",
        MONITORS__CARD_PAYMENTS__WARM_UP="800",
        MONITORS__LOG_INS__IGNORE='["a", "b"]',
        MONITORS__LOG_INS__SOURCE="true",
    )
    payments, logins = found.watches
    assert (found.checkpoint_seconds, found.metrics.host, found.metrics.port) == (9, "10", 2)
    assert (payments.warm_up, payments.longest_burst, payments.ignore) == (800, 70, ())
    assert (logins.warm_up, logins.ignore, logins.source) == (2000, ("a", "b"), "true")


def test_the_variables_of_kubernetes_and_of_the_tests_are_no_settings(read):
    links = {
        "SERVICE_HOST": "10.0.0.7",
        "SERVICE_PORT": "9471",
        "SERVICE_PORT_METRICS": "9471",
        "PORT": "tcp://10.0.0.7:9471",
        "PORT_9471_TCP": "tcp://10.0.0.7:9471",
        "PORT_9471_TCP_ADDR": "10.0.0.7",
        "METRICS_PORT": "tcp://10.0.0.8:9471",
        "KAFKA_BOOTSTRAP_SERVICE_HOST": "10.0.0.9",
    }
    assert read(KAFKA) == read(KAFKA, REQUIRE_KAFKA="1", **links)


def test_a_file_from_windows(read):
    assert read(b"\xef\xbb\xbf" + SECURED.replace("\n", "\r\n").encode()) == read(SECURED)


MISTAKES = [
    (SECURED + monitor("a") + monitor("b", "sorce = 1"), {}, "`sorce`.*`source`.*`monitors\\[1]`"),
    (LOGIN + f'pasword = "{PASSWORD}"', {}, "site.toml: .*`pasword`.*`kafka.sasl`"),
    (LOGIN, {"KAFKA__SASL__PASWORD": PASSWORD}, "^DRIFTSIEVE_KAFKA__SASL__PASWORD: .*`password`"),
    (LOGIN, {"KAFKA_SASL_PASSWORD": PASSWORD}, "^DRIFTSIEVE_KAFKA_SASL_PASSWORD: .*two under"),
    (KAFKA, {"METRICS_PORT": "9000"}, "^DRIFTSIEVE_METRICS_PORT: .*two underscores"),
    (KAFKA, {"METRICS__PORT": PASSWORD}, "^DRIFTSIEVE_METRICS__PORT: expected a value"),
    (KAFKA, {"METRICS__PORT": "70000"}, "^DRIFTSIEVE_METRICS__PORT: .*65535"),
    (KAFKA + monitor("pay"), {"MONITORS__PAI__ID": "x"}, "PAI__ID: .*no monitor `pai`"),
    (KAFKA + monitor("a"), {"MONITORS__A__WARM_UP": "1"}, "A__WARM_UP: warm_up must be"),
    (KAFKA + monitor("a-b") + monitor("a.b"), {"MONITORS__A_B__ID": "x"}, "more than one"),
    (KAFKA + monitor("a") + monitor("b", 'name = "a"'), {}, r"monitors\[0].*monitors\[1].*'a'"),
    (KAFKA + monitor("a.b") + monitor("a_b"), {}, "would share the topics"),
    (KAFKA + monitor("a") + '[monitor]\ntopic = "t"\nlabel = "y"', {}, "not both"),
    (
        KAFKA
        + monitor("driftsieve.b.clean", 'name = "a"')
        + monitor("driftsieve.a.quarantine", 'name = "b"'),
        {},
        "in a loop: a -> b -> a",
    ),
    (LOGIN + f"password = {PASSWORD}", {}, "line 6"),
    (LOGIN + f'password = "{PASSWORD}', {}, "Unterminated"),
    (LOGIN + f'password = ["{PASSWORD}"]', {}, 'expected "text", .*`kafka.sasl.password`'),
    (LOGIN + f'password = {{ text = "{PASSWORD}" }}', {}, 'expected "text"'),
    (SECURED.replace("PLAIN", PASSWORD), {}, "one of PLAIN, SCRAM-SHA-256"),
    (SECURED.replace("kafka:", f"ann:{PASSWORD}@kafka:"), {}, "a login goes under"),
    (SECURED.encode("utf-16"), {}, "save it as UTF-8"),
    (SECURED, {"KAFKA__TLS": "false"}, "without TLS, set sasl.allow_cleartext"),
    (KAFKA + f'[registry]\nurl = "http://r"\nusername = "a"\npassword = "{PASSWORD}"', {}, "clear"),
    ("a = " + "[" * 5000, {}, "nested too deeply"),
]


@pytest.mark.parametrize(("text", "variables", "words"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_is_named_with_its_place_and_without_the_password(read, text, variables, words):
    with pytest.raises(InputError, match=words) as caught:
        read(text, **variables)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_monitors_in_a_chain_are_no_loop(read):
    found = read(KAFKA + monitor("driftsieve.a.clean", 'name = "b"') + monitor("a"))
    assert [watch.topics.monitor for watch in found.in_feeding_order] == ["a", "b"]


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        (f'password = "{PASSWORD}"', {}),
        ('password = { file = "word" }', {}),
        ('password = { env = "DRIFTSIEVE_WORD" }', {"WORD": PASSWORD}),
        ('password = { file = "absent" }', {"KAFKA__SASL__PASSWORD": PASSWORD}),
        ('password = { env = "ABSENT" }', {"KAFKA__SASL__PASSWORD__FILE": "../word"}),
    ],
)
def test_a_secret_is_found_and_not_shown(read, tmp_path, monkeypatch, line, variables):
    (tmp_path / "word").write_text(PASSWORD + "\n")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    found = read(LOGIN + line, **variables)
    assert found.kafka.sasl.password.reveal() == PASSWORD
    assert PASSWORD not in f"{found} {pprint.pformat(found)} {found.kafka.sasl.password}"
    with pytest.raises(TypeError):
        msgspec.json.encode(found.kafka.sasl)


def test_a_missing_secret_is_missed_only_by_those_who_need_it(read):
    for source, words in (("file", "cannot read the secret in .*NOPE"), ("env", "variable NOPE")):
        kafka = read(LOGIN + f'password = {{ {source} = "NOPE" }}').kafka
        with pytest.raises(InputError, match=words):
            kafka.config()


def test_a_password_goes_in_the_clear_only_on_request():
    def protocol(tls=None, **more):
        sasl = Sasl(mechanism="PLAIN", username="ann", password=PASSWORD, **more)
        assert PASSWORD not in repr(sasl)
        return Connection("kafka:1", tls, sasl).config()["security.protocol"]

    assert protocol() == protocol(True, allow_cleartext=True) == "SASL_SSL"
    assert protocol(allow_cleartext=True) == "SASL_PLAINTEXT"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(strategies.text(strategies.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_password_reaches_a_child_process_whole(password):
    tls = Tls(ca_file=Path("/ca.pem"), verify_host_name=False)
    sasl = Sasl(mechanism="SCRAM-SHA-512", username=password, password=Secret(password))
    variables = as_variables(connection := Connection("kafka:1", tls, sasl), "kafka")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", variables)
        assert AgentSettings.read().kafka == connection


def test_the_manual_lists_every_setting():
    def keys(kind):
        for field in getattr(kind, "fields", ()):
            yield field.name
            yield from keys(field.type)
        for inner in (*getattr(kind, "types", ()), *filter(None, [getattr(kind, "item_type", 0)])):
            yield from keys(inner)

    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))))
    assert set(keys(msgspec.inspect.type_info(AgentSettings))) - {"monitor", "monitors"} == listed
