"""Keeps the ranks of a partitioned table in step, and turns a failure on one of them into an error on all.

Whatever the ranks do together begins with a *roll call*: a collective of a fixed size, in which each says whether it
has failed, and gives a hash of what it is about to do. A rank that fails goes straight to the next roll call. So no
rank waits for one that has given up, and no collective of a varying size begins unless all ranks agree on it.
"""

import json
import os
import threading
import traceback
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgepack._errors import DeviceError, EdgepackError, InputError, system_errors
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.partition import _messages
from edgepack.partition._failures import account_of, common_error
from edgepack.partition._transport import Transport

T = TypeVar("T")
Numbers = NDArray[np.int64]

_SUMMED_AT_ONCE = 2**20


@dataclass(frozen=True)
class Traffic:
    """What this rank has sent so far, for all the partitioned tables of its group.

    Attributes
    ----------
    collectives : int
    bytes_sent : int
        To other ranks, without the headers of the network.
    """

    collectives: int
    bytes_sent: int


class Delivery(NamedTuple):
    inbox: Array
    notes: Numbers  # A row from each rank.


class Channel:
    """All methods but ``submit`` and ``traffic`` are collective, and those that send must be used inside ``call``."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self.rank, self.ranks = transport, transport.rank, transport.ranks
        self._process, self._lock = os.getpid(), threading.RLock()
        self._thread = threading.local()  # The worker always has its turn, and so has a thread that is in a call.
        self._worker = ThreadPoolExecutor(1, "edgepack-exchange", setattr, (self._thread, "has_turn", True))
        self._worker_is_idle = threading.Event()
        self._worker_is_idle.set()
        self._activities: list[str] = []  # Of the calls that are open, outermost first.
        self._known: BaseException | None = None  # An error of the open call that all ranks have raised.
        self._cut_off: str | None = None  # Why a collective did not end, after which the ranks are out of step.
        self._collectives = self._bytes_sent = 0

    def traffic(self) -> Traffic:
        return Traffic(self._collectives, self._bytes_sent)

    def reaches(self, device: str) -> bool:
        """Whether that device's bytes travel without a copy to the host."""
        return self._transport.reaches(device)

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        """Run collective calls in the background. Any call that is begun later waits for them.

        So calls take place in the order of the program, which is the same on all ranks, however many loaders run.
        """
        self._check_process()
        future, done = self._worker.submit(function, *arguments), threading.Event()
        future.add_done_callback(lambda _: done.set())
        self._worker_is_idle = done
        return future

    @contextmanager
    def call(self, activity: str) -> Iterator[None]:
        """The scope of a collective call. It ends normally on all ranks, or with an error on all. Scopes may nest.

        ``activity`` says in words what the ranks must agree on. After an error, the functions that were called inside
        the scope lose their locals, so that the traceback holds no memory; the one that opened it should have none.
        """
        self._check_process()
        if not getattr(self._thread, "has_turn", False):
            self._worker_is_idle.wait()
        with self._lock:
            if self._cut_off is not None:
                raise DeviceError(f"the ranks can no longer work together, since {self._cut_off}")
            is_outermost, had_turn = not self._activities, getattr(self._thread, "has_turn", False)
            self._activities.append(activity)
            self._thread.has_turn = True
            try:
                yield
                if is_outermost:
                    self._roll_call("the end")
            except BaseException as error:
                if is_outermost:
                    self._fail(error)
                raise
            finally:
                self._activities.pop()
                self._thread.has_turn, self._known = had_turn, None if is_outermost else self._known

    def from_each(self, number: int) -> list[int]:
        """The number that each rank gives. It must fit int64."""
        return list(map(int, self._roll_call("a poll", number)))

    def any(self, flag: bool) -> bool:
        return any(self.from_each(flag))

    def gather(self, value: Any) -> list[Any]:
        """The value that each rank gives, which JSON must be able to hold."""
        if self.ranks == 1:
            return [value]
        self._roll_call("a comparison")
        return self._gather(value)

    def add_up(self, counts: NDArray[np.uint32]) -> None:
        """Replace each count by its sum over all ranks. Each rank adds a share of them."""
        for start in range(0, len(counts) if self.ranks > 1 else 0, _SUMMED_AT_ONCE):
            window = counts[start : start + _SUMMED_AT_ONCE]
            shares = np.zeros((self.ranks, -(-len(window) // self.ranks)), np.int64)
            shares.ravel()[: len(window)] = window
            self._roll_call(f"a sum of {len(window)}")
            sums = self._send_numbers(np.tile(self._send_numbers(shares).sum(axis=0), (self.ranks, 1)))
            window[:] = np.minimum(sums.ravel()[: len(window)], 2**32 - 1)

    def exchange(self, call: Call, outbox: Array, sizes: Numbers, notes: Numbers) -> Delivery:
        """Send each rank its run of ``outbox``, which has that many bytes, and its row of ``notes``.

        It takes three collectives: for the sizes; for the notes, and whether all had room; and for the bytes.
        """
        if self.ranks == 1:
            return Delivery(outbox, notes)
        incoming, failure = self._roll_call(f"an exchange with {notes.shape[1]} notes", sizes), None
        try:
            inbox = call.nested(_messages.new_bytes, int(incoming.sum()))
            boxes: tuple[Any, Any] = outbox, inbox
            if is_staged := not self.reaches(outbox.device):
                with system_errors("copy a message from the GPU"):
                    boxes = call.nested(_messages.download, outbox), np.empty(len(inbox), np.uint8)
        except Exception as error:
            failure = error
        theirs = self._send_numbers(np.column_stack([np.full(self.ranks, failure is not None), notes]))
        if theirs[:, 0].any():
            self._compare_accounts("an exchange", failure)
        with self._collective(int(sizes.sum() - sizes[self.rank])):
            self._transport.send_bytes(boxes[0], sizes.tolist(), boxes[1], incoming.tolist())
        if is_staged:
            call.nested(_messages.upload, boxes[1], inbox)
        return Delivery(inbox, theirs[:, 1:])

    def _roll_call(self, about: str, numbers: ArrayLike = 0, failure: BaseException | None = None) -> Numbers:
        """Also sends a number to each rank, and returns those that came."""
        rows = np.empty((self.ranks, 3), np.int64)
        rows[:] = failure is not None, zlib.crc32(self._activity(about).encode(errors="replace")), 0
        rows[:, 2] = numbers
        if self.ranks > 1:
            rows = self._send_numbers(rows)
            if rows[:, 0].any() or (rows[:, 1] != rows[0, 1]).any():
                self._compare_accounts(about, failure)
        return rows[:, 2]

    def _activity(self, about: str) -> str:
        return f"{', within '.join(reversed(self._activities))}, at {about}"

    def _fail(self, error: BaseException) -> None:
        """Tell the other ranks, unless they know. An error that is not ours, such as Ctrl-C, stays what it is here."""
        traceback.clear_frames(error.__traceback__)
        if error is not self._known and self._cut_off is None:
            self._roll_call("a failure", failure=error)

    def _compare_accounts(self, about: str, failure: BaseException | None) -> NoReturn:
        accounts = self._gather(account_of(self._activity(about), failure))
        if failure is None or isinstance(failure, EdgepackError):
            self._known = common_error(accounts)
            raise self._known from failure
        self._known = failure
        raise failure

    def _gather(self, value: Any) -> list[Any]:
        text = json.dumps(value).encode()
        words = -(-int(self._send_numbers(np.full((self.ranks, 1), len(text))).max()) // 8)
        rows = np.tile(np.frombuffer(text.ljust(8 * words), np.int64), (self.ranks, 1))
        return [json.loads(row.tobytes()) for row in self._send_numbers(rows)]

    def _send_numbers(self, rows: Numbers) -> Numbers:
        with self._collective(rows.nbytes - rows[0].nbytes):
            return self._transport.send_numbers(rows)

    @contextmanager
    def _collective(self, nbytes: int) -> Iterator[None]:
        self._cut_off = f"rank {self.rank} was interrupted in a collective"
        try:
            yield
        except EdgepackError as error:
            self._cut_off = str(error)
            raise
        except Exception as error:
            self._cut_off = f"rank {self.rank} lost contact with another: {error}"
            raise DeviceError(
                f"rank {self.rank} lost contact with another in {self._activities[-1]}. That rank has died, or did not "
                f"make this call within the group's timeout. The transport says: {error}"
            ) from error
        self._cut_off = None
        self._collectives, self._bytes_sent = self._collectives + 1, self._bytes_sent + nbytes

    def _check_process(self) -> None:
        if os.getpid() != self._process:
            raise InputError("a partitioned table cannot be used in a forked process, which is not one of its ranks")
