"""The training loader. A sample depends on the seed and its position in the run alone, so a resumed run is exact."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from detectron2.data import DatasetFromList
from detectron2.data.samplers import RepeatFactorTrainingSampler, TrainingSampler
from detectron2.utils import comm
from torch.utils.data import DataLoader, Dataset

from ..errors import HaistaError
from .register import Record

Mapper = Callable[..., dict[str, Any] | None]
_ATTEMPTS = 100


def build_train_loader(
    dataset: Sequence[Record],
    *,
    mapper: Mapper,
    total_batch_size: int,
    num_workers: int = 0,
    copy_paste: float = 0.0,
    repeat_threshold: float | None = None,
    sampler: Iterable[int] | None = None,
    seed: int = 0,
    start_iter: int = 0,
) -> DataLoader:
    """Endless batches, like `build_detection_train_loader`'s.

    Args:
        total_batch_size: images a step, over all ranks.
        copy_paste: the probability that the mapper also gets a second record, to paste objects from.
        repeat_threshold: of repeat-factor sampling (Gupta et al., 2019).
        sampler: this rank's endless indices. By default, epochs shuffled by `seed`.
        start_iter: the step that the first batch is for.
    """
    ranks = comm.get_world_size()
    if total_batch_size % ranks:
        raise HaistaError(
            f"a batch of {total_batch_size} does not go into {ranks} ranks; set train.batch_size to a multiple"
        )
    batch_size = total_batch_size // ranks
    if sampler is None and repeat_threshold:
        labels = [[{"category_id": entry["category_id"]} for entry in record["annotations"]] for record in dataset]
        records = [{"annotations": entries} for entries in labels]
        factors = RepeatFactorTrainingSampler.repeat_factors_from_category_frequency(records, repeat_threshold)
        sampler = RepeatFactorTrainingSampler(factors, seed=seed)
    elif sampler is None:
        sampler = TrainingSampler(len(dataset), seed=seed)
    return DataLoader(
        _Samples(dataset, mapper, copy_paste, seed),
        batch_size=batch_size,
        sampler=_Positions(sampler, start_iter * batch_size),
        num_workers=num_workers,
        collate_fn=list,
    )


class _Positions:
    """Pairs each of this rank's indices with its position among the samples of all ranks."""

    def __init__(self, sampler: Iterable[int], skip: int) -> None:
        self.sampler, self.skip = sampler, skip

    def __iter__(self) -> Iterator[tuple[int, int]]:
        positions = itertools.count(comm.get_rank(), comm.get_world_size())
        return itertools.islice(zip(positions, self.sampler, strict=False), self.skip, None)


class _Samples(Dataset):
    def __init__(self, records: Sequence[Record], mapper: Mapper, copy_paste: float, seed: int) -> None:
        self.records = DatasetFromList(list(records), copy=False)
        self.mapper, self.copy_paste, self.seed = mapper, copy_paste, seed

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Any]:
        position, index = key
        # Detectron2's augmentations draw from the global generators.
        np.random.seed([self.seed, position])
        random.seed(f"{self.seed} {position}")
        for _ in range(_ATTEMPTS):
            donors = [self.records[self._any_index()]] if random.random() < self.copy_paste else []
            if (sample := self.mapper(self.records[int(index)], *donors)) is not None:
                return sample
            index = self._any_index()
        raise HaistaError(f"the mapper returned None for {_ATTEMPTS} images in a row; check what it filters out")

    def _any_index(self) -> int:
        return random.randrange(len(self.records))
