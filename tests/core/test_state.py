import ast
import dataclasses
import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

from driftnest.core import MDSC, DriftnestError
from driftnest.core.compiled import (
    F64,
    I64,
    Parameters,
    State,
    array,
    kernel,
    link,
    needs_python,
    reserve,
)
from driftnest.core.compiled.cache import sources_of
from driftnest.core.errors import SnapshotError
from driftnest.core.model.chain import chain_class, feed
from driftnest.core.model.snapshot import pack, unpacking
from driftnest.core.settings import ENGINES


class Tally(State):
    AXES = {"bin": 2}

    count: int = 0
    sums: F64 = array("bin", "feature", fill=-1)

    @kernel
    def add(self, row):
        for feature in range(len(row)):
            self.sums[self.count, feature] = row[feature]
        self.count += 1
        reserve(self, "bin", self.count + 1)


class Pair(State):
    now: Tally
    idle: Tally

    @kernel
    def add(self, row):
        self.now.add(row)
        return needs_python(self)


class LaterTally(Tally):
    rate: float = 0.5
    extra: I64 = array("bin", fill=7)


def test_kernels_and_python_share_fields_and_growth_keeps_them():
    pair = Pair(feature=1)
    assert [pair.add(np.array([value])) for value in (3.0, 4.0)] == [False, True]
    pair.grow()
    pair.resize(feature=2)
    assert pair.now.sums.tolist() == [[3, -1], [4, -1], [-1, -1], [-1, -1]]
    assert (pair.now.count, pair.idle.count, pair.idle.sums.shape) == (2, 0, (4, 2))


def test_a_later_version_with_more_fields_opens_an_earlier_state():
    tally = Tally(feature=2)
    tally.add(np.array([1.0, 2.0]))
    with unpacking(pack({"note": "kept"}, tally)) as (metadata, stored):
        later = stored.restore(LaterTally)
    assert (metadata, later.count, later.rate) == ({"note": "kept"}, 1, 0.5)
    assert (later.sums[0].tolist(), later.extra.tolist()) == ([1, 2], [7, 7])


class RenamedTally(State):
    AXES = {"bin": 2}

    total: int = 0
    sums: F64 = array("bin", "feature", fill=-1)


def test_a_stored_field_that_nothing_claims_is_refused_unless_a_migration_takes_it():
    tally = Tally(feature=1)
    tally.add(np.array([5.0]))
    with pytest.raises(SnapshotError, match="'count'"), unpacking(pack({}, tally)) as (_, stored):
        stored.restore(RenamedTally)
    with unpacking(pack({}, tally)) as (_, stored):
        earlier = dataclasses.replace(stored, version=1)
        migrated = earlier.restore(RenamedTally, lambda state, fields: fields.fill(state, total="count"))
    assert (migrated.total, migrated.sums[0, 0]) == (1, 5)


class Gain(Parameters):
    factor: float = 2.0


class Amplifier(State):
    tally: Tally = link()
    parameters: Gain

    @kernel
    def last(self):
        return self.parameters.factor * self.tally.sums[self.tally.count - 1, 0]


class Linked(State):
    amplifier: Amplifier
    tally: Tally


@pytest.mark.parametrize("alone", [False, True])
def test_links_and_parameters_hold_through_a_resize_that_a_part_asks_for(alone):
    outermost = Amplifier(feature=1) if alone else Linked(feature=1)
    amplifier = outermost if alone else outermost.amplifier
    outermost.tally.add(np.array([5.0]))
    assert amplifier.last() == 10
    amplifier.parameters.factor = 3
    amplifier.resize(bin=64)
    assert (amplifier.last(), len(outermost.tally.sums)) == (15, 64)


def test_stored_state_takes_the_parameters_of_the_release_that_opens_it():
    amplifier = Amplifier(feature=1)
    amplifier.parameters.factor = 3
    with unpacking(pack({}, amplifier)) as (_, stored):
        assert stored.restore(Amplifier).parameters.factor == 2


def test_a_trial_changes_the_output_with_no_compile_and_is_saved_with_its_model():
    values = np.random.default_rng(0).normal(size=(3000, 2)) * np.geomspace(1, 50, 3000)[:, None]
    usual, trial = MDSC().partial_fit(values), MDSC()
    compiled = len(feed.overloads)
    trial.tune({"scaler.parameters.growth": 1000})
    trial = MDSC.from_bytes(trial.to_bytes()).partial_fit(values)
    assert (trial.parameters["scaler.parameters.growth"], len(feed.overloads)) == (1000, compiled)
    assert (trial._model.chain.scaler.gain > 2 * usual._model.chain.scaler.gain).all()
    with pytest.raises(DriftnestError, match="no parameter 'growth'"):
        trial.tune({"growth": 3})


def test_a_changed_constant_in_another_module_is_compiled_afresh(tmp_path):
    package = tmp_path / "trial"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "use.py").write_text(
        "from driftnest.core.compiled import kernel\nfrom trial import numbers\n"
        "@kernel\ndef get():\n    return numbers.VALUE\n"
    )
    command = [sys.executable, "-B", "-c", "from trial.use import get; print(get())"]
    for value in (1, 2):
        (package / "numbers.py").write_text(f"VALUE = {value}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value
    assert len(list(tmp_path.glob("driftnest/kernels/trial.use/get-*"))) == 2


def test_an_edit_compiles_only_the_hooks_that_it_touches(tmp_path):
    package = tmp_path / "trial"
    package.mkdir()
    (package / "__init__.py").touch()
    head = "from driftnest.core.compiled import State, call_hook, hook, kernel\n"
    (package / "base.py").write_text(f"{head}class Base(State):\n    @hook\n    def get(self, by): ...\n")
    (package / "whole.py").write_text(
        f"{head}from trial import base, one, two\n"
        "class Whole(State):\n    one: one.Part\n    skipped: base.Base\n    two: two.Part\n"
        "    @kernel\n    def get(self):\n        return call_hook(self, 'get', (10,))\n"
    )
    command = [sys.executable, "-B", "-c", "from trial.whole import Whole; print(*Whole().get())"]
    for values in ((1, 2), (1, 3), (1, 3)):
        for name, value in zip(("one", "two"), values, strict=True):
            (package / f"{name}.py").write_text(
                f"{head}from .base import Base\n"
                f"class Part(Base):\n    @kernel\n    def get(self, by):\n        return by * {value}\n"
            )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment)
        assert [*map(int, printed.split())] == [10 * value for value in values]
    cached = [len([*tmp_path.glob(f"driftnest/kernels/trial.{name}/*")]) for name in ("one", "two", "whole")]
    assert cached == [1, 2, 2]


def test_the_cache_key_of_a_stage_covers_all_that_it_imports():
    def imported(name):
        for node in ast.walk(ast.parse(inspect.getsource(sys.modules[name]))):
            if isinstance(node, ast.ImportFrom):
                yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))
            elif isinstance(node, ast.Import):
                yield from (each.name for each in node.names)

    for engine in ENGINES:
        covered = sources_of({part.cls.__module__ for part in chain_class(engine).header.parts.values()})
        used = {each for name in covered for each in imported(name) if each.startswith("driftnest.")}
        assert used & sys.modules.keys() <= covered
        assert "driftnest.core.compiled.lowering" in covered


def test_a_state_that_a_script_defines_works_on_every_run(tmp_path):
    (tmp_path / "script.py").write_text(
        "from driftnest.core.compiled import State, kernel\n"
        "class One(State):\n    @kernel\n    def get(self):\n        return 1\nprint(One().get())\n"
    )
    for _ in range(2):
        assert int(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path)) == 1


class Block(State):
    cells: F64 = array("deep", 3, "wide", "feature", fill=-1)
    AXES = {"deep": 2, "wide": 2}


@pytest.mark.parametrize("sizes", [{"deep": 5}, {"wide": 3}, {"feature": 4}, {"deep": 3, "feature": 7}])
def test_a_resize_keeps_every_cell_at_its_index(sizes):
    block, cells = Block(feature=2), np.arange(24.0).reshape(2, 3, 2, 2)
    block.cells[:] = cells
    block.resize(**sizes)
    added = [(0, new - old) for new, old in zip(block.cells.shape, cells.shape, strict=True)]
    assert np.array_equal(block.cells, np.pad(cells, added, constant_values=-1))


@kernel
def total(values):
    rest = values[1:]
    return values[0] + rest.sum()


@kernel
def doubled(values):
    return values * 2


@kernel
def total_of_doubled(values):
    return total(doubled(values))


@kernel
def total_both_ways(values):
    return total(values) + total_of_doubled(values)


def test_kernels_that_call_kernels_neither_leak_nor_free_early():
    values = np.arange(4.0)
    total_both_ways(values)
    _nrt_python.memsys_enable_stats()
    try:
        assert total_both_ways(values) == 18
        counts = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert counts.mi_alloc == counts.mi_free > 0
