"""Works through a run's cases several at a time, and hands their results over in batches."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

_LARGEST_BATCH = 512
_PAUSE_SECONDS = 0.25
_BUSY_BATCH, _BUSY_PAUSE_SECONDS = 16, 1
_SLOW_BATCH_SECONDS = 2


async def in_thread[Result](call: Callable[[], Result]) -> Result:
    """Unlike `asyncio.to_thread`, a call that is given up on holds up neither later calls nor the process's exit."""
    done: Future[Result] = Future()
    done.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            done.set_result(context.run(call))
        except BaseException as error:
            can_be_awaited = isinstance(error, Exception) and not isinstance(error, StopIteration)
            done.set_exception(error if can_be_awaited else RuntimeError(repr(error)))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)


async def watched(work: Coroutine[Any, Any, None], *alongside: Coroutine[Any, Any, None]) -> None:
    """Await `work`. The others are stopped when it ends, and stop it by raising."""
    try:
        async with asyncio.TaskGroup() as group:
            others = [group.create_task(each) for each in alongside]
            await work
            for task in others:
                task.cancel()
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__


async def drive[Result](
    numbers: Iterable[int],
    work: Callable[[int], Awaitable[Result]],
    deliver: Callable[[list[Result]], object],
    concurrency: int,
) -> None:
    """Do the work for each number, and deliver the results from another thread.

    A batch is whatever finished since the last one, so a slow agent's result is delivered at once and a fast agent
    pays for few deliveries. Work waits while a batch is full, which keeps memory flat.
    """
    remaining = iter(numbers)
    finished: list[Result] = []
    changed = asyncio.Condition()
    working = room = concurrency

    def is_full() -> bool:
        return len(finished) >= room

    async def keep_working() -> None:
        nonlocal working
        for number in remaining:
            finished.append(await work(number))
            async with changed:
                changed.notify_all()
                await changed.wait_for(lambda: not is_full())
        async with changed:
            working -= 1
            changed.notify_all()

    async def keep_delivering() -> None:
        nonlocal room
        while working or finished:
            async with changed:
                await changed.wait_for(lambda: finished or not working)
                batch = finished.copy()
                finished.clear()
                changed.notify_all()
            began = time.monotonic()
            if batch:
                await asyncio.to_thread(deliver, batch)
            is_slow = time.monotonic() - began > _SLOW_BATCH_SECONDS
            room = max(room // 2, concurrency) if is_slow else min(room * 4, _LARGEST_BATCH)
            pause = _BUSY_PAUSE_SECONDS if len(batch) >= _BUSY_BATCH else _PAUSE_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(pause), changed:
                    changed.notify_all()
                    await changed.wait_for(lambda: is_full() or not working)

    try:
        await watched(keep_delivering(), *(keep_working() for _ in range(concurrency)))
    except asyncio.CancelledError:
        # What was finished is kept if it can be, so that it is not asked for again.
        if finished:
            with suppress(Exception):
                await asyncio.to_thread(deliver, finished)
        raise
