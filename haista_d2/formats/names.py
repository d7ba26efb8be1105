"""When two spellings are one name."""

import re
import unicodedata
from pathlib import PurePosixPath

SPLITS = ("train", "val", "test")
_SPLIT = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:_data|[-_]?\d*)", re.IGNORECASE)


def class_key(name: object) -> str:
    """The same for names that look the same: they differ only in how accents are composed, or in their spaces."""
    visible = re.sub("[\u200b\u2060\ufeff]", "", str(name))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def file_key(name: str) -> str:
    """The same for file names that also differ in case, which Windows and macOS ignore."""
    return class_key(name).casefold()


def split_named(word: str) -> str | None:
    """The split that a name such as `valid`, `train2017` or CVAT's `obj_train_data` stands for."""
    match = _SPLIT.fullmatch(word)
    return match[1].lower() if match else None


def split_of(path: str) -> str | None:
    """The split of the outermost folder of a relative path that is named for one."""
    return next(filter(None, map(split_named, path.split("/")[:-1])), None)


def split_of_file(path: str) -> str | None:
    """The one split that a file's name, such as instances_val2017.json, speaks of."""
    splits = {split_named(word) for word in re.split(r"[_.-]", PurePosixPath(path).stem)} - {None}
    return splits.pop() if len(splits) == 1 else None


def without_suffix(path: str) -> str:
    return path.removesuffix(PurePosixPath(path).suffix)
