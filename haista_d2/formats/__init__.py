"""Annotation formats and images: read, check, write.

Every format is read into one `AnnotationFile` (structures/dataset.py) and written from one. Its `content` is COCO's
JSON. An annotation has a mask (`masks.usable`), or else a box (`has_box`), strokes, or both.

    FORMATS, WRITTEN        each format by name, with its `summary`; the names of those that are also written
    read_dataset            a file, a folder or an upload of any format. The result has `photos`, `splits` and `errors`.
    write_dataset           a whole export: photos without metadata, labels, split. Atomic, and over nothing.
    validated               the one validator, for content that was put together in memory
    read_psob, write_psob   one COCO, LVIS or PSOB file, without its photos
    get_strokes             an annotation's strokes of one kind, by default those on the edge; `get_sketch` has all

    match_photos            the one matcher, from a data set's images to a list of relative names, without the disk
    find_photos             the same for a folder; `require_photos` refuses if one is missing
    photo_digest            what a photo is known by, and what decides its side of a split
    class_key               equal for names of classes that differ only in how accents are composed, or in their spaces
    atomic_folder           in `atomic`, with `atomic_write`. The next writer there removes what a killed one left.

A new format is a module that defines a `protocol.Format`, and a line in table.py.
"""

from ..structures.dataset import AnnotationFile
from .images import read_image
from .matching import find_photos, match_photos, require_photos
from .names import class_key
from .photos import photo_digest
from .psob import PSOB_VERSION, get_sketch, get_strokes, read_psob, write_psob
from .reading import read_dataset
from .table import FORMATS, WRITTEN
from .validation import has_box, validated
from .writing import Written, write_dataset

__all__ = [
    "FORMATS",
    "PSOB_VERSION",
    "WRITTEN",
    "AnnotationFile",
    "Written",
    "class_key",
    "find_photos",
    "get_sketch",
    "get_strokes",
    "has_box",
    "match_photos",
    "photo_digest",
    "read_dataset",
    "read_image",
    "read_psob",
    "require_photos",
    "validated",
    "write_dataset",
    "write_psob",
]
