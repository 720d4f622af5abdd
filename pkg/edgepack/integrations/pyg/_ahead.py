"""What ``num_workers`` means where worker processes cannot share the table: a thread samples ahead of the loop.

That is so on a GPU, and for a partitioned table, whose ranks must also all take the same number of steps.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from typing import Any

import torch

from edgepack.integrations._lockstep import Lockstep
from edgepack.integrations.pyg._batches import gather_ahead
from edgepack.integrations.pyg._random import drawing_from


class AheadOnThread(torch.utils.data.DataLoader):
    """A base of the loaders. Without ``_gpus``, and unless ``_lockstep`` is true, they keep PyTorch's workers."""

    _gpus: list[str]
    _lockstep: Lockstep

    def __len__(self) -> int:
        return self._steps if self._lockstep else int(super().__len__())

    def __iter__(self) -> Iterator[Any]:
        if not (self._lockstep or (self._gpus and self.num_workers)):
            return super().__iter__()  # type: ignore[no-any-return]
        # Like a worker, the thread has a generator of its own, so the loop's draws and its draws do not interleave.
        seed = int(torch.randint(2**63 - 1, (), generator=self.generator, device="cpu"))
        return self._batches(torch.Generator().manual_seed(seed) if self.num_workers else None)

    def check_worker_number_rationality(self) -> None:
        """PyTorch would warn that there are more workers than cores, although none is started."""
        if not (self._gpus or self._lockstep):
            super().check_worker_number_rationality()

    def _agree_on_steps(self) -> None:
        if self._lockstep:
            with self._lockstep.call("counting a loader's steps"):
                self._steps = self._lockstep.largest(len(self.batch_sampler))

    def _seeds_by_step(self) -> Iterator[list[int]]:
        """A rank that has run out of seeds goes on with none, since the others need its rows."""
        self._agree_on_steps()
        return (
            islice(chain(self.batch_sampler, repeat([])), self._steps) if self._lockstep else iter(self.batch_sampler)
        )

    def _batches(self, generator: Any) -> Generator[Any, None, None]:
        # A transform may draw from PyTorch's own generator, so it runs on the loop's thread.
        gathers = self.filter_per_worker and self.transform is None and self.transform_sampler_output is None

        def prepare(job: tuple[Any, list[Any]]) -> Any:
            seeds, streams = job
            # A new thread is on GPU 0. Leaving `with torch.cuda.stream` would return there, and create its context.
            for stream in streams:
                torch.cuda.set_stream(stream)
            with self._lockstep.call("a step of a loader"), drawing_from(generator):
                out = self._sample(self.input_data[seeds])
                if gathers:
                    return self._finish(out)
                if self._lockstep and self.transform_sampler_output is None:
                    gather_ahead(self.data[0], out)
                return out

        # The thread works on the loop's streams, so its tensors need no more care than the loop's own.
        gpus = self._gpus if self.num_workers and torch.cuda.is_available() else []
        jobs = ((seeds, [torch.cuda.current_stream(gpu) for gpu in gpus]) for seeds in self._seeds_by_step())
        with closing(self._lockstep.each(prepare, jobs, ahead=self.num_workers > 0)) as prepared:
            yield from prepared if gathers else map(self._finish, prepared)

    def _finish(self, out: Any) -> Any:
        batch = self.filter_fn(out)
        if self.pin_memory and self.filter_per_worker and torch.cuda.is_available():
            return torch.utils.data._utils.pin_memory.pin_memory(batch)
        return batch

    def _sample(self, seeds: Any) -> Any:
        raise NotImplementedError
