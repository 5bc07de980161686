import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

import pytest

from driftnest.core.errors import DriftnestError
from driftnest.core.settings import Period
from driftnest.schemas.settings import PipelineSettings
from driftnest.worker import cli
from driftnest.worker.settings import Secret
from driftnest.worker.settings.loader import Sources, read_config


@dataclass(frozen=True)
class Login:
    password: Annotated[Secret | None, "the password"] = None


def test_a_flag_wins_over_a_variable_which_wins_over_the_file(tmp_path):
    path = tmp_path / "driftnest.toml"
    path.write_text('period = 50\nhorizon = 2\nmodel-per = "key"\nmissing = [-200]\n[weight]\n"PM2.5" = 2\n')
    variables = {"DRIFTNEST_PERIOD": "60", "DRIFTNEST_HORIZON": "3", "DRIFTNEST_FEATURES": '["a,b", "c"]'}
    flags = {"period": "7d", "scale": ["a=b=0.5"]}
    assert Sources(flags, variables, read_config(path, cli.all_settings)).build(
        PipelineSettings
    ) == PipelineSettings(
        period=Period(span=7 * 86_400 * 10**6),
        horizon=3,
        model_per="key",
        missing=("-200",),
        features=("a,b", "c"),
        weight={"PM2.5": 2},
        scale={"a=b": 0.5},
    )


def test_a_misspelt_setting_lists_near_matches(tmp_path):
    (tmp_path / "c.toml").write_text("peroid = 50")
    with pytest.raises(DriftnestError, match="Did you mean period"):
        read_config(tmp_path / "c.toml", cli.all_settings)


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--period", "soon", "such as 7d"),
        ("--horizon", "1.5", "whole number"),
        ("--engine", "kmeans", "mdsc, mdsc-paper, uiclust"),
        ("--weight", "no2", "NAME=VALUE"),
        ("--sensitivity", "nan", "out of range"),
        ("--missing", "\udcff", "not UTF-8"),
        ("--timezone", "Mars/Olympus", "IANA"),
    ],
)
def test_a_bad_value_is_one_clear_line(flag, value, words, tmp_path, capsys):
    assert cli.main(["run", "points.csv", "--out", str(tmp_path), flag, value]) == 1
    assert words in capsys.readouterr().err


def test_a_secret_comes_from_a_file_and_stays_out_of_reprs(tmp_path):
    (tmp_path / "password").write_text("s3cret\n")
    login = Sources({}, {"DRIFTNEST_PASSWORD_FILE": str(tmp_path / "password")}, {}).build(Login)
    assert login.password.reveal() == "s3cret"
    assert "s3cret" not in f"{login} {login.password}"


def test_help_for_every_command_loads_nothing_heavy():
    program = (
        "import contextlib, sys; from driftnest.worker import cli\n"
        "for name in cli.command_names():\n"
        "    with contextlib.suppress(SystemExit): cli.main([name, '--help'])\n"
        "sys.exit(str({'numpy', 'faust', 'confluent_kafka', 'aiohttp'} & set(sys.modules) or 'light'))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.strip() == "light"
    assert "--period" in result.stdout
