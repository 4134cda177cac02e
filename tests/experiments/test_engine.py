import asyncio

import pytest

from steplens.experiments.engine import drive


async def double(number):
    return 2 * number


def test_each_result_is_delivered_once_in_few_bounded_batches():
    batches = []
    asyncio.run(drive(range(10_000), double, batches.append, 4))
    assert sorted(result for batch in batches for result in batch) == list(range(0, 20_000, 2))
    assert len(batches) < 100 and max(map(len, batches)) <= 512 + 4


def test_a_failed_delivery_stops_the_work():
    numbers = iter(range(10_000))
    with pytest.raises(ZeroDivisionError):
        asyncio.run(drive(numbers, double, lambda batch: 1 / 0, 4))
    assert next(numbers) < 100
