import pytest

from driftnest.worker.kafka.registry import parser_for
from driftnest.worker.settings.kafka import RegistrySettings
from tests.kafka.mock_registry import MockRegistry


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server


@pytest.fixture
def parse(registry):
    return parser_for(RegistrySettings(schema_registry=registry.url))
