"""Programs that CI must have, and that other machines may lack."""

import os

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("DRIFTSIEVE_REQUIRE_KAFKA") else pytest.skip)(reason)
