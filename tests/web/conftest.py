from contextlib import ExitStack

import pytest

from driftnest.worker.settings.web import WebSettings
from driftnest.worker.web import WebServer, partition_reader, server


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(server, "OVERVIEW_SECONDS", 30)  # so that a slow machine still reads every model
    monkeypatch.setattr(partition_reader, "SLICE_SECONDS", 30)
    with ExitStack() as stack:

        def serve(host, **settings):
            if host.pipeline:
                host.metrics.hold(host.pipeline.topic, host.pipeline.partition)
            return stack.enter_context(WebServer(WebSettings(port=0, **settings), host, host.metrics)).url

        yield serve
