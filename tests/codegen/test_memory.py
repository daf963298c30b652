from itertools import combinations

import numpy as np
import pytest

from codegen.memory import Buffer, arena_size, plan_offsets


@pytest.mark.parametrize("seed", range(20))
def test_live_buffers_never_overlap(seed):
    rng = np.random.default_rng(seed)
    buffers = [Buffer(int(rng.integers(1, 99)), *sorted(rng.integers(0, 12, 2).tolist())) for _ in range(25)]
    offsets = plan_offsets(buffers)
    assert all(offset % 4 == 0 for offset in offsets)
    for (a, at), (b, bt) in combinations(zip(buffers, offsets, strict=True), 2):
        if set(range(a.first_use, a.last_use + 1)) & set(range(b.first_use, b.last_use + 1)):
            assert at + a.size <= bt or bt + b.size <= at


def test_a_chain_needs_only_its_largest_pair():
    buffers = [Buffer(size, step, step + 1) for step, size in enumerate([192, 256, 256, 512, 256, 192])]
    assert arena_size(buffers, plan_offsets(buffers)) == 768
