"""A batch does what its items would do one at a time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.sketches.bloom import Bloom
from sketchd.sketches.bloom.redis_layout import RedisBloom
from sketchd.sketches.bloom.window import WindowedBloom
from sketchd.sketches.core import codec
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.slices import Span
from sketchd.sketches.count_min import CountMin
from sketchd.sketches.count_min.redis_layout import RedisCountMin
from sketchd.sketches.count_min.window import WindowedCountMin
from sketchd.sketches.counting_bloom import CountingBloom
from sketchd.sketches.cuckoo import Cuckoo
from sketchd.sketches.top_k import Shape, TopK
from sketchd.sketches.top_k.window import WindowedTopK

SPAN = Span(2, 2)
PLANS = {
    "bloom": Bloom.plan(0.1, 4),
    "full bloom": Bloom.plan(0.1, 4, 0),
    "prefetched bloom": Bloom.plan(0.01, 300_000),
    "redis bloom": RedisBloom.plan(0.1, 4),
    "windowed bloom": WindowedBloom.plan_for(SPAN, 0.1, 4),
    "counting bloom": CountingBloom.plan(0.01, 60_000),
    "cuckoo": Cuckoo.plan(4),
    "prefetched cuckoo": Cuckoo.plan(300_000),
    "count-min": CountMin.plan(40_000, 2),
    "redis count-min": RedisCountMin.plan(5, 2),
    "windowed count-min": WindowedCountMin.plan(SPAN, CountMin.plan(5, 2, 1)),
    "top-k": TopK.plan(Shape.of(2, candidates=3)),
    "windowed top-k": WindowedTopK.plan(SPAN, TopK.plan(Shape.of(2, candidates=3))),
}


def inserted(sketch, words):
    items = Items.of(words)
    items.set_amounts(60)
    bound, close = sketch.growth(items, False), sketch.growth(items, True)
    before = sketch.memory()
    sketch.insert(items)
    assert sketch.memory() - before <= max(0, bound)
    assert close <= bound
    answers = [items.answer(at) for at in range(items.count)]
    return [answer > 0 for answer in answers] if isinstance(sketch, TopK) else answers


@pytest.mark.parametrize("name", PLANS)
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from([b"x" * size for size in range(30)]), max_size=20)))
def test_a_batch_is_its_items_in_turn(name, batches):
    batched, single = PLANS[name].build(), PLANS[name].build()
    for step, batch in enumerate(batches[:6]):
        batched.set_time(700 * step)
        single.set_time(700 * step)
        assert inserted(batched, batch) == [inserted(single, [item])[0] for item in batch]
        asked = [*batch, b"absent"]
        answers = batched.query_list(asked)
        for at, item in enumerate(asked):
            assert answers.answer(at) == single.query_list([item]).answer(0)
    assert codec.encode(batched) == codec.encode(single)
