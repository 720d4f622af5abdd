"""The threads that reading, building and loading share."""

import signal
import threading

import pytest

from edgepack._workers import Workers


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_results_come_in_order_and_items_are_drawn_as_needed(threads):
    drawn = []

    def items():
        for item in range(20):
            drawn.append(item)
            yield item

    with Workers("test", threads) as workers:
        for item, square in enumerate(workers.map(lambda item: item * item, items())):
            assert square == item * item
            assert len(drawn) <= item + threads + 1
        assert list(workers.start_all(str, range(20))) == list(map(str, range(20)))
    assert len(drawn) == 20
    assert "test" not in [thread.name for thread in threading.enumerate()]


def test_the_error_is_that_of_the_earliest_item():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            assert later_failed.wait(60)
        later_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"), Workers("test", 2) as workers:
        list(workers.map(fail, range(2)))


def test_no_job_runs_after_the_block_even_under_ctrl_c():
    workers, started, handled, finished = Workers("test", 1), threading.Event(), threading.Event(), []

    def interrupt(*arguments):
        if not handled.is_set():
            handled.set()
            raise KeyboardInterrupt

    def job(item):
        started.set()
        try:
            while True:
                workers.raise_if_stopped()
        finally:  # The block is ending, and now waits for this job.
            while not handled.wait(0.05):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            finished.append(item)

    def leave_early():
        with workers:
            workers.start_all(job, range(3))
            assert started.wait(60)

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            leave_early()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert finished == [0]
