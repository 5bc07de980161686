import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

from driftnest.core.compiled import F64, I64, State, array, copy_state, kernel, needs_python, reserve
from driftnest.core.model.snapshot import pack, unpacking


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
    saved: Tally

    @kernel
    def save_then_add(self, row):
        copy_state(self.saved, self.now)
        self.now.add(row)
        return needs_python(self)


class LaterTally(Tally):
    rate: float = 0.5
    extra: I64 = array("bin", fill=7)


def test_kernels_and_python_share_fields_and_growth_keeps_them():
    pair = Pair(feature=1)
    assert [pair.save_then_add(np.array([value])) for value in (3.0, 4.0)] == [False, True]
    pair.grow()
    pair.resize(feature=2)
    assert pair.now.sums.tolist() == [[3, -1], [4, -1], [-1, -1], [-1, -1]]
    assert (pair.now.count, pair.saved.count, pair.saved.sums[1, 0]) == (2, 1, -1)


def test_a_later_version_with_more_fields_opens_an_earlier_state():
    tally = Tally(feature=2)
    tally.add(np.array([1.0, 2.0]))
    with unpacking(pack({"note": "kept"}, tally)) as (metadata, stored):
        later = stored.restore(LaterTally)
    assert (metadata, later.count, later.rate) == ({"note": "kept"}, 1, 0.5)
    assert (later.sums[0].tolist(), later.extra.tolist()) == ([1, 2], [7, 7])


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
