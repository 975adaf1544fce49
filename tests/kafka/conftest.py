import os
import secrets
from contextlib import ExitStack

import pytest
from support.brokers import NoRealBrokerError, real_broker
from support.commands import Service

from driftsieve.topics.embedded import embedded_broker


@pytest.fixture(scope="session")
def real():
    """Apache Kafka. Where there is none, CI fails and other machines skip."""
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(real_broker())
        except NoRealBrokerError as error:
            if os.environ.get("DRIFTSIEVE_REQUIRE_KAFKA"):
                raise
            pytest.skip(f"needs a real Apache Kafka broker: {error}")
        yield connection


@pytest.fixture(scope="session")
def embedded():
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
