import pytest

from tests.alerts.app import App
from tests.kafka.web_server import WebServer


@pytest.fixture
def app(kafka):
    return App(kafka).create_topics()


@pytest.fixture
def hook():
    with WebServer() as server:
        yield server
