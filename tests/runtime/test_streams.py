import functools
import threading

from lanewise.runtime.streams import Scheduler, Stream


def test_a_chain_of_waits_may_pass_through_many_streams(monkeypatch):
    # As on a busy machine, the waiting thread gets there before the streams' own.
    scheduled, serve = threading.Event(), Stream._serve
    monkeypatch.setattr(Stream, "_serve", lambda stream: scheduled.wait() and serve(stream))
    faults, order, after = [], [], []
    scheduler = Scheduler(0, faults.append)
    for number in range(600):
        after = [Stream(scheduler).submit(functools.partial(order.append, number), after)]
    threading.Timer(0.2, scheduled.set).start()
    after[0].wait()
    assert (faults, order) == ([], list(range(600)))
