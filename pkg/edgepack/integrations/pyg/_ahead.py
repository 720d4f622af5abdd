"""What ``num_workers`` means on a GPU, which worker processes cannot share: a thread samples ahead of the loop."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import torch

from edgepack.integrations._prefetch import one_ahead
from edgepack.integrations.pyg._random import drawing_from


class AheadOnGpu(torch.utils.data.DataLoader):
    """A base of the loaders. They set ``_gpus`` to those that they use; with none, they keep PyTorch's workers."""

    _gpus: list[str]

    def __iter__(self) -> Iterator[Any]:
        if not (self._gpus and self.num_workers):
            return super().__iter__()  # type: ignore[no-any-return]
        # Like a worker, the thread has a generator of its own, so the loop's draws and its draws do not interleave.
        seed = int(torch.randint(2**63 - 1, (), generator=self.generator, device="cpu"))
        return self._batches(torch.Generator().manual_seed(seed))

    def check_worker_number_rationality(self) -> None:
        """PyTorch would warn that there are more workers than cores, although none is started."""
        if not self._gpus:
            super().check_worker_number_rationality()

    def _batches(self, generator: Any) -> Generator[Any, None, None]:
        # A transform may draw from PyTorch's own generator, so it runs on the loop's thread.
        gathers = self.filter_per_worker and self.transform is None and self.transform_sampler_output is None

        def prepare(job: tuple[Any, list[Any]]) -> Any:
            seeds, streams = job
            # A new thread is on GPU 0. Leaving `with torch.cuda.stream` would return there, and create its context.
            for stream in streams:
                torch.cuda.set_stream(stream)
            with drawing_from(generator):
                out = self._sample(self.input_data[seeds])
                return self._finish(out) if gathers else out

        # The thread works on the loop's streams, so its tensors need no more care than the loop's own.
        gpus = self._gpus if torch.cuda.is_available() else []
        jobs = ((seeds, [torch.cuda.current_stream(gpu) for gpu in gpus]) for seeds in self.batch_sampler)
        with closing(one_ahead(prepare, jobs)) as prepared:
            yield from prepared if gathers else map(self._finish, prepared)

    def _finish(self, out: Any) -> Any:
        batch = self.filter_fn(out)
        if self.pin_memory and self.filter_per_worker and torch.cuda.is_available():
            return torch.utils.data._utils.pin_memory.pin_memory(batch)
        return batch

    def _sample(self, seeds: Any) -> Any:
        raise NotImplementedError
