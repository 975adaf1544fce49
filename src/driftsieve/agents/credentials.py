"""A connection's security, as Faust hands it to aiokafka."""

from faust.auth import Credentials, SASLCredentials, SSLCredentials

from driftsieve.topics.connection import Connection


def faust_credentials(connection: Connection) -> Credentials | None:
    """The `broker_credentials` of a Faust application."""
    tls, sasl = connection.encryption, connection.sasl
    context = tls.context() if tls else None
    if sasl is not None:
        return SASLCredentials(
            username=sasl.username,
            password=sasl.password.reveal(),
            ssl_context=context,
            mechanism=sasl.mechanism,
        )
    return SSLCredentials(context) if context else None
