"""Runs what a container would run, as a process: the same command, variables and files.

Only places change. Mounts become folders under a root, the HTTP port becomes a free one on
loopback, and the kernel cache is this machine's.
"""

import base64
import contextlib
import os
import re
import shlex
import sys
import urllib.error
import urllib.request
from pathlib import Path

from driftnest.core.compiled import cache_folder
from driftnest.worker.children import Child, free_port
from tests.deploy.tools import ROOT
from tests.kafka_fixtures import wait_until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def instructions(keyword):
    """The words of each of the Dockerfile's instructions of one kind."""
    lines = map(str.split, (ROOT / "Dockerfile").read_text().splitlines())
    return [shlex.split(" ".join(words[1:])) for words in lines if words[:1] == [keyword]]


def image_variables():
    return dict(word.split("=", 1) for words in instructions("ENV") for word in words)


class Container(contextlib.AbstractContextManager):
    """`addresses` replaces each HOST:PORT that only the real network has."""

    def __init__(self, root, command, variables, mounts=(), addresses=None):
        self.port = free_port()
        places = {mount: str(root) + mount for mount in ("/data", "/tmp", *mounts)}
        for folder in places.values():
            Path(folder).mkdir(parents=True, exist_ok=True)
        self._changes = places | {"0.0.0.0": "127.0.0.1", "6066": str(self.port)} | (addresses or {})
        of_image = {name: value for name, value in image_variables().items() if not name.startswith("NUMBA")}
        environment = {name: self.moved(value) for name, value in (of_image | variables).items()} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOME": places["/data"],
            "TMPDIR": places["/tmp"],
            "NUMBA_CACHE_DIR": str(cache_folder().parents[1]),
        }
        command = list(map(self.moved, command))
        if not any(word.startswith("--port") for word in command):
            environment["DRIFTNEST_PORT"] = str(self.port)
        with contextlib.chdir(places["/data"]):
            self.child = Child(command, root / "log", environment)

    def __exit__(self, *_):
        self.child.kill()

    def moved(self, text):
        pattern = "|".join(rf"(?<![\w/]){re.escape(each)}\b" for each in self._changes)
        return re.sub(pattern, lambda match: self._changes[match[0]], text)

    def get(self, path, token=None):
        """The status and the body, or None and "" while nothing listens."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            with _DIRECT.open(
                urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", None, headers)
            ) as got:
                return got.status, got.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()
        except OSError:
            return None, ""

    def wait_for(self, condition):
        """Fails at once, with the log, if the process ends first."""
        wait_until(lambda: condition() or not self.child.running)
        assert self.child.running, self.child.output()

    def finish(self):
        assert self.child.process.wait(120) == 0, self.child.output()
        return self.child.output()


def start_pod(root, release, kind, secrets):
    """Does the kubelet's part. `secrets` has the Secrets that exist before the release, by name and key."""
    secrets = secrets | {
        each["metadata"]["name"]: {key: base64.b64decode(text).decode() for key, text in each["data"].items()}
        for each in release.all("Secret")
        if "data" in each
    }
    container = release.container(kind)
    volumes = {each["name"]: each for each in release.pod(kind)["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in _files(volumes.get(mount["name"], {}), release, secrets).items():
            (folder / name).write_text(text)
    variables = {name: _value(source, secrets) for name, source in release.variables(kind).items()}
    arguments = [
        re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], each) for each in container["args"]
    ]
    mounts = [each["mountPath"] for each in container["volumeMounts"]]
    return Container(root, ["driftnest", *arguments], variables, mounts)


def _files(volume, release, secrets):
    if "configMap" in volume:
        return release.one("ConfigMap", volume["configMap"]["name"])["data"]
    sources = [each["secret"] for each in volume.get("projected", {}).get("sources", [])]
    return {item["path"]: secrets[each["name"]][item["key"]] for each in sources for item in each["items"]}


def _value(source, secrets):
    match source:
        case {"fieldRef": {"fieldPath": "metadata.name"}}:
            return "pod-0"
        case {"secretKeyRef": {"name": name, "key": key}}:
            return secrets[name][key]
    return source
