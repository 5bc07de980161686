import base64
import json
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from driftnest.core.settings import ENGINES
from driftnest.worker.cli import all_settings
from driftnest.worker.settings.kafka import RegistrySettings
from driftnest.worker.settings.kinds import Secret
from driftnest.worker.settings.loader import Sources
from driftnest.worker.settings.watch import AlertSettings
from tests.deploy.chart import CHART, EVERYTHING, Release, refusal, selects
from tests.deploy.tools import ROOT, run

EXAMPLES = [None, "strimzi", "confluent-cloud"]
CUSTOM_KINDS = {"ServiceMonitor", "PrometheusRule", "ScaledObject", "TriggerAuthentication"}
PASSED_THROUGH = {
    "imagePullSecrets": [{"name": "pull"}],
    "nodeSelector": {"pool": "streams"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    ],
    "priorityClassName": "high",
}
EXTRAS = {
    "podLabels": {"team": "air"},
    "podAnnotations": {"note": "1"},
    "extraEnv": [{"name": "TZ", "value": "UTC"}],
    "extraVolumes": [{"name": "more", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
}


@pytest.fixture(scope="module")
def full():
    return Release(EVERYTHING | PASSED_THROUGH | EXTRAS, "strimzi")


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_chart_passes_helms_lint(example):
    files = ["--values", CHART / "examples" / f"{example}.yaml"] if example else []
    report = run("helm", "lint", "--strict", CHART, *files, "--values", "-", input=yaml.safe_dump(EVERYTHING))
    assert "0 chart(s) failed" in report


def test_the_chart_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize("version", ["1.27", kubernetes_validate.utils.latest_version()])
def test_objects_fit_the_kubernetes_schemas(full, version):
    bare = Release({"persistence": {"enabled": False}, "openApi": True})
    job = Release({"reset": {"from": "now", "model": "points/0"}}).one("Job")
    built_in = [each for each in full.objects if each["kind"] not in CUSTOM_KINDS]
    assert {each["kind"] for each in full.objects} > CUSTOM_KINDS
    for each in [*built_in, bare.one("StatefulSet"), job]:
        kubernetes_validate.validate(each, version, strict=True)


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_pods_are_locked_down_and_take_the_usual_values(full, kind):
    pod, container = full.pod(kind)["spec"], full.container(kind)
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert (pod["enableServiceLinks"], pod["automountServiceAccountToken"]) == (False, False)
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert pod.items() >= PASSED_THROUGH.items()
    assert selects({"team": "air"}, full.pod(kind))
    assert full.variables(kind)["TZ"] == "UTC"
    volumes = pod["volumes"] + [
        each["metadata"] for each in full.one(kind)["spec"].get("volumeClaimTemplates", [])
    ]
    assert {each["name"] for each in container["volumeMounts"]} == {each["name"] for each in volumes}


def test_selectors_find_the_workers_and_never_the_relay(full):
    selectors = [
        full.one("StatefulSet")["spec"]["selector"]["matchLabels"],
        full.one("PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        full.one("NetworkPolicy")["spec"]["podSelector"]["matchLabels"],
        *(service["spec"]["selector"] for service in full.all("Service")),
    ]
    for selector in selectors:
        assert selects(selector, full.pod())
        assert not selects(selector, full.pod("Deployment"))


def test_a_worker_advertises_its_name_under_the_headless_service(full):
    service = full.one("Service", full.one("StatefulSet")["spec"]["serviceName"])
    assert service["spec"]["clusterIP"] == "None"
    address = f"http://$(POD_NAME).{service['metadata']['name']}.streams.svc:6066"
    assert {f"--advertise={address}", "--instance-id=$(POD_NAME)"} <= set(full.container()["args"])


def test_a_long_release_name_still_gives_valid_names():
    release = Release(EVERYTHING, name="a.b" + "c" * 50)
    assert all(len(each["metadata"]["name"]) <= 63 for each in release.objects)
    assert all("." not in each["metadata"]["name"] for each in release.objects)


def test_models_are_behind_a_fresh_token_unless_opened_by_name():
    first, second = (base64.b64decode(Release().one("Secret")["data"]["token"]) for _ in range(2))
    assert first != second
    assert len(first) >= 32
    own = Release({"secrets": {"api-token": {"name": "mine", "key": "token"}}})
    assert not own.all("Secret")
    assert "DRIFTNEST_API_TOKEN_FILE" in own.variables()
    assert "DRIFTNEST_API_TOKEN_FILE" not in Release({"openApi": True}).variables()


def test_settings_reach_the_worker_as_they_were_written():
    settings = {
        "brokers": ["a:9092", "b:9092"],
        "topic": ["north", "south"],
        "app": "air",
        "period": 10_000_000,
        "sensitivity": 0.5,
        "missing": -200,
        "features": ["PM2.5, dry", 'say "µg" <b>\\', "{{ x }}"],
        "weight": {"PM2.5, dry": 2},
    }
    read = Release({"settings": settings}).settings()
    assert json.dumps(read, sort_keys=True) == json.dumps(settings, sort_keys=True)


def test_lists_of_urls_arrive_as_the_commands_take_them():
    urls = ["http://a:1", "http://b:2"]
    release = Release(
        {
            "settings": {"schema-registry": urls},
            "relay": {"enabled": True, "settings": {"alertmanager": urls}},
        }
    )
    assert Sources({}, {}, release.settings()).build(RegistrySettings).schema_registry == ",".join(urls)
    assert Sources({}, {}, release.settings("relay")).build(AlertSettings).alertmanager_urls() == urls


def test_releases_are_separate_apps_by_default():
    assert [Release(name=name).settings()["app"] for name in ("driftnest", "air")] == [
        "driftnest",
        "air-driftnest",
    ]


def test_a_changed_setting_restarts_only_the_pods_that_read_it():
    before, after = (Release(EVERYTHING | {"settings": {"period": period}}) for period in (100, "7d"))
    assert before.pod() != after.pod()
    assert before.pod("Deployment") == after.pod("Deployment")


def test_each_secret_setting_is_a_file_and_is_refused_as_a_plain_setting():
    secret = [each for each in all_settings() if each.kind is Secret]
    paths = [each for each in all_settings() if each.kind is Path and "PEM" in each.help]
    given = {each.name: {"name": "vault", "key": each.name} for each in secret + paths}
    variables = Release({"secrets": given}).variables()
    for setting in paths:
        assert variables[setting.variable] == f"/etc/driftnest/secrets/{setting.name}"
    for setting in secret:
        assert variables[setting.file_form().variable] == f"/etc/driftnest/secrets/{setting.name}"
        message = refusal({"settings": {setting.name: "https://me:hunter2@example.org"}})
        assert f"{setting.name} is secret" in message
        assert "hunter2" not in message


def test_the_relay_shares_the_kafka_login_and_nothing_else():
    release = Release(EVERYTHING, "confluent-cloud")
    assert release.settings("relay").keys() == {"app", "brokers", "sasl-mechanism"}
    assert release.variables("Deployment").keys() == {
        f"DRIFTNEST_{name}" for name in ("CONFIG", "SASL_USERNAME", "SASL_PASSWORD_FILE", "WEBHOOK_FILE")
    }
    assert "slack" not in json.dumps(release.pod())


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"settings": {"engine": "kmeans"}}, "engine"),
        ({"settings": {"topic": []}}, "topic"),
        ({"settings": {"port": 80}}, "port is set by the chart"),
        ({"settings": {"sasl_password": "x"}}, "sasl_password"),
        ({"settings": {"schema-registry": "https://me:pw@registry"}}, "holds a login"),
        ({"relay": {"enabled": True, "settings": {"alertmanager": "http://a?token=x"}}}, "is secret"),
        ({"secrets": {"tls-ca": {"name": "ca"}}}, "key"),
        (
            {"keda": {"enabled": True}, "secrets": {"brokers": {"name": "a", "key": "b"}}},
            "KEDA needs brokers",
        ),
        ({"relay": {"enabled": True}}, "nowhere to send alerts"),
        ({"keda": {"enabled": True, "minReplicas": 0}}, "minReplicas"),
        ({"keda": {"enabled": True, "minReplicas": 9}}, "above keda.maxReplicas"),
        ({"keda": {"enabled": True}, "settings": {"tls-ca": "/ca.pem"}}, "keda.triggerAuthentication"),
        ({"prometheusRule": {"enabled": True, "disabled": ["Typo"]}}, "Typo, which is not an alert"),
    ],
)
def test_mistakes_in_values_are_refused(values, words):
    assert words in refusal(values)


def test_keda_follows_each_topic_from_the_earliest_offset_and_owns_the_scale():
    release = Release(
        {"keda": {"enabled": True}, "settings": {"topic": ["a", "b"], "brokers": ["x:1", "y:2"]}}
    )
    triggers = [each["metadata"] for each in release.one("ScaledObject")["spec"]["triggers"]]
    assert [each["topic"] for each in triggers] == ["a", "b"]
    assert triggers[0].items() >= {
        ("bootstrapServers", "x:1,y:2"),
        ("consumerGroup", release.settings()["app"]),
        ("offsetResetPolicy", "earliest"),
        ("lagThreshold", "500000"),
    }
    assert "replicas" not in release.one("StatefulSet")["spec"]


@pytest.mark.parametrize(
    ("example", "values", "login"),
    [
        (None, {}, {"tls": "disable"}),
        (
            "strimzi",
            {},
            {
                "tls": "enable",
                "ca": "my-cluster-cluster-ca-cert/ca.crt",
                "sasl": "scram_sha512",
                "username": "driftnest",
                "password": "driftnest/password",
            },
        ),
        (
            "confluent-cloud",
            {"settings": {"security-protocol": "SASL_PLAINTEXT"}},
            {
                "tls": "disable",
                "sasl": "plaintext",
                "username": "confluent/kafka-key",
                "password": "confluent/kafka-secret",
            },
        ),
        (
            None,
            {"secrets": {"tls-cert": {"name": "me", "key": "crt"}, "tls-key": {"name": "me", "key": "key"}}},
            {"tls": "enable", "cert": "me/crt", "key": "me/key"},
        ),
    ],
)
def test_keda_logs_in_as_the_workers_do(example, values, login):
    release = Release(values | {"keda": {"enabled": True}}, example)
    own = release.one("Secret", "air-driftnest-keda")["stringData"]
    assert login == {
        each["parameter"]: own[each["key"]]
        if each["name"].endswith("-keda")
        else "{name}/{key}".format(**each)
        for each in release.one("TriggerAuthentication")["spec"]["secretTargetRef"]
    }


def test_the_values_schema_offers_every_engine():
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert tuple(schema["properties"]["settings"]["properties"]["engine"]["enum"]) == ENGINES


def test_an_upgrade_leaves_the_number_of_workers_alone_unless_it_is_given():
    specs = [Release(values).one("StatefulSet")["spec"] for values in ({}, {"replicas": 0}, {"replicas": 3})]
    assert [each.get("replicas") for each in specs] == [None, 0, 3]


def test_no_change_of_persistence_touches_a_field_that_kubernetes_keeps_fixed():
    changes = [
        {},
        {"size": "9Gi"},
        {"storageClass": "fast"},
        {"enabled": False},
        {"enabled": False, "size": "9Gi"},
    ]
    claims = {}
    for change in changes:
        release = Release({"persistence": change, "keda": {"enabled": True}}, name="n" * 53)
        workers = release.one("StatefulSet")
        name, claim = workers["metadata"]["name"], workers["spec"].get("volumeClaimTemplates")
        assert claims.setdefault(name, claim) == claim and len(name) <= 52
        assert release.one("ScaledObject")["spec"]["scaleTargetRef"]["name"] == name
    assert Release().one("StatefulSet")["metadata"]["name"] == "air-driftnest"
