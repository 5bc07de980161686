"""Recovery replays records and expects the same output, so any change to it needs a new algorithm version."""

import json

import pytest

from driftnest.core.model.snapshot import ALGORITHM_VERSION
from tests.golden.recording import CASES, FILE, digests


@pytest.mark.parametrize("case", CASES)
def test_outputs_change_only_with_the_algorithm_version(case):
    recorded = json.loads(FILE.read_text())
    assert recorded["algorithm"] == ALGORITHM_VERSION, "Record again: python -m tests.golden.recording"
    assert digests(case) == recorded["cases"][case], "If the change is meant, raise ALGORITHM_VERSION."
