from steplens.pipeline import bursts
from steplens.storage.records import Stored


class Sender:
    """Stands where the scheduler would sleep, and stores a large batch during each of its first looks."""

    def __init__(self, stored, batches):
        self.stored, self.batches, self.looks = stored, batches, 0

    def wait(self, _):
        self.looks += 1
        self.stored.size += 2**21 * (self.looks <= self.batches)


def looks_after(first_bytes, batches, inserts=1):
    stored = Stored()
    sender = Sender(stored, batches)
    waiting = bursts.Bursts(stored, sender)
    stored.size, stored.inserts = first_bytes, inserts
    waiting.wait_out()
    return sender.looks


def test_a_trickle_is_scored_at_once():
    assert looks_after(5000, batches=0) == 0


def test_a_stream_of_small_requests_is_gathered():
    assert looks_after(50_000, batches=0, inserts=10) == 1


def test_a_burst_is_waited_out():
    assert looks_after(2**21, batches=3) == 4


def test_a_load_that_outlasts_the_patience_is_not(monkeypatch):
    monkeypatch.setattr(bursts, "_PATIENCE_SECONDS", -1)
    assert looks_after(2**21, batches=1000) == 0
