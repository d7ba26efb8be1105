"""Which photos validate."""

from collections.abc import Mapping

from ..structures.dataset import Id


def split_photos(digests: Mapping[Id, str], val: float, fixed: Mapping[Id, str]) -> dict[Id, str]:
    """Each photo's split. Those in `fixed` keep theirs.

    The digest alone decides, so a photo stays on its side whatever it is called and whichever others there are, and
    copies of a photo stay together. If that leaves a side empty, it gets the photo that comes nearest to it.
    """
    positions = {key: int(digest[:13], 16) / 16**13 for key, digest in digests.items()}
    settled = {digests[key]: split for key, split in fixed.items() if key in digests}
    by_digest = {key: "val" if position < val else "train" for key, position in positions.items()}
    splits = {key: fixed.get(key) or settled.get(digest) or by_digest[key] for key, digest in digests.items()}
    free = [key for key, digest in digests.items() if digest not in settled]
    for side, nearest in (("val", min), ("train", max)):
        can_move = val and free and (side == "train" or len(set(digests.values())) > 1)
        if can_move and side not in splits.values():
            moved = digests[nearest(free, key=positions.__getitem__)]
            splits |= {key: side for key in free if digests[key] == moved}
    return splits
