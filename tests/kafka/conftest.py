import secrets
from contextlib import ExitStack, contextmanager

import pytest
from support.brokers import NoRealBrokerError, borrowed_broker, real_broker
from support.commands import Service
from support.secure_broker import secure_broker
from support.tools import missing

from driftsieve.topics.embedded import embedded_broker


@contextmanager
def required(broker):
    with ExitStack() as stack:
        try:
            started = stack.enter_context(broker)
        except NoRealBrokerError as error:
            missing(f"needs a real Apache Kafka broker: {error}")
        yield started


@pytest.fixture(scope="session")
def real(request):
    """Apache Kafka, which tests in other processes use at the same time."""
    shared = getattr(request.config, "workerinput", {}).get("broker")
    with required(borrowed_broker(shared) if shared else real_broker()) as connection:
        yield connection


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with required(secure_broker(tmp_path_factory.mktemp("secure"))) as broker:
        broker.set_password("admin")
        yield broker


@pytest.fixture(scope="module")
def embedded():
    """It must not outlive its file: the kernel cache's tests call `seteuid`, which would end it."""
    with embedded_broker() as connection:
        yield connection


@pytest.fixture(params=["embedded", "real"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def topic():
    return f"test.{secrets.token_hex(4)}"


@pytest.fixture
def start(tmp_path):
    """Starts services, and kills those that the test leaves running."""
    services = []

    def start(*arguments):
        services.append(Service(tmp_path / f"{arguments[0]}-{len(services)}.log", *arguments))
        return services[-1]

    yield start
    for service in services:
        service.kill()
        print(service.log)
