"""Against a real Alertmanager."""

import contextlib
import json
import shutil
import urllib.request
from datetime import datetime

import pytest

from driftnest.core.settings import Span
from driftnest.worker.alerts import relay
from driftnest.worker.children import Child, free_port
from driftnest.worker.settings.watch import OWN_LABELS
from tests.alerts.app import YEAR, event
from tests.kafka_fixtures import missing, wait_until


class Alertmanager:
    def __init__(self, folder, receiver):
        program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
        if not program:
            missing("Alertmanager is not installed.")
        config = {
            "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "200ms"},
            "receivers": [{"name": "hook", "webhook_configs": [{"url": receiver}]}],
        }
        (folder / "config.yml").write_text(json.dumps(config))
        address, self._log = f"127.0.0.1:{free_port()}", folder / "log"
        self.url = f"http://{address}"
        self._command = [
            program,
            f"--config.file={folder}/config.yml",
            f"--storage.path={folder}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]

    def start(self):
        self.child = Child(self._command, self._log)
        wait_until(lambda: self.alerts() is not None)

    def alerts(self):
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/api/v2/alerts") as response:
            return json.load(response)

    def firing(self):
        return sorted(alert["annotations"]["summary"] for alert in self.alerts())


@pytest.fixture
def alertmanager(tmp_path, hook):
    server = Alertmanager(tmp_path, hook.url)
    server.start()
    yield server
    server.child.kill()


def paged(hook, status):
    return [alert for each in hook.requests for alert in each.json()["alerts"] if alert["status"] == status]


def test_alerts_fire_survive_restarts_of_both_sides_and_resolve(app, alertmanager, hook, monkeypatch):
    monkeypatch.setattr(relay, "RESEND_SECONDS", 0.3)
    gap = event("data.gap", "O3 stopped", feature='O3 "µg"', model="points/0/\n")
    app.emit(
        event("drift.sustained", "backfill", episode=9, age=YEAR), gap, event("drift.sustained", "NO2 rose")
    )
    app.watch(alertmanager=alertmanager.url, alert_label={"severity": "page"})
    assert alertmanager.firing() == ["NO2 rose", "O3 stopped"]

    with app.watching(alertmanager=alertmanager.url, alert_label={"severity": "page"}):
        for _ in range(2):
            alertmanager.child.kill()
            hook.requests.clear()
            alertmanager.start()
            wait_until(lambda: len(paged(hook, "firing")) >= 2)
        app.emit(event("data.restored", "O3 is back", feature='O3 "µg"', model="points/0/\n"))
        [resolved] = wait_until(lambda: paged(hook, "resolved"))
    assert alertmanager.firing() == ["NO2 rose"]
    assert resolved["labels"].keys() == {"severity", *OWN_LABELS}
    assert resolved["labels"] == {
        "alertname": "DriftnestDataGap",
        "severity": "page",
        "app": app.name,
        **{name: gap[name] for name in ("type", "model", "feature", "episode")},
    }


def test_an_alert_is_set_to_expire_even_when_watch_has_gone(app, alertmanager):
    app.emit(sustained := event("drift.sustained", age=600, severity="high"))
    app.watch(alertmanager=alertmanager.url, max_age=Span.parse("1h"))
    [alert] = alertmanager.alerts()
    assert alert["labels"]["severity"] == "critical"
    life = datetime.fromisoformat(alert["endsAt"]) - datetime.fromisoformat(sustained["time"])
    assert life.total_seconds() == pytest.approx(3600, abs=0.01)
