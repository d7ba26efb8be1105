"""A file's categories as a model's classes. Classes are known by name, because ids differ between files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..errors import HaistaError, some
from ..structures.dataset import AnnotationFile, Id, id_order
from .names import class_key

Classes = list[dict[str, Any]]  # the id and the name of each class, in the order of the model's outputs
ANY_OBJECT: Classes = [{"id": 1, "name": "object"}]


def file_classes(file: AnnotationFile) -> Classes:
    """The categories in order of id, each name once."""
    used = {annotation["category_id"] for annotation in file.annotations}
    namesakes = defaultdict(list)
    for category in file.categories.values():
        namesakes[str(category["name"])].append(category)

    classes = []
    for name, group in namesakes.items():
        if len(group) > 1 and len({category.get("synset") for category in group}) == len(group):
            classes += [{"id": category["id"], "name": f"{name} ({category.get('synset')})"} for category in group]
            continue
        # Roboflow lists the project as a category without objects, often under the name of a real one.
        ids = [category["id"] for category in group if category["id"] in used] or [group[-1]["id"]]
        if len(ids) > 1:
            raise HaistaError(f"{file.path}: categories {some(ids)} are all called {name!r}; rename or merge them")
        classes.append({"id": ids[0], "name": name})
    return sorted(classes, key=lambda entry: id_order(entry["id"]))


def with_names(classes: Classes, names: Sequence[str]) -> Classes:
    """The classes, and after them those of the names that they lack, under new ids."""
    known = {class_key(entry["name"]) for entry in classes}
    first = 1 + max((entry["id"] for entry in classes if isinstance(entry["id"], int)), default=0)
    new = [name for name in names if class_key(name) not in known]
    return classes + [{"id": key, "name": name} for key, name in enumerate(new, first)]


def match_classes(file: AnnotationFile, classes: Sequence[dict[str, Any]]) -> dict[Id, int]:
    """Maps the file's category ids to positions in `classes`. Categories that the model lacks are absent."""
    own = file_classes(file)
    positions = {class_key(entry["name"]): position for position, entry in enumerate(classes)}
    keys = {entry["id"]: class_key(entry["name"]) for entry in own}
    matched = {category_id: positions[key] for category_id, key in keys.items() if key in positions}

    used = {annotation["category_id"] for annotation in file.annotations}
    unknown = [entry for entry in own if entry["id"] in used and entry["id"] not in matched]
    taken = set(matched.values())
    spare = {entry["id"]: entry["name"] for position, entry in enumerate(classes) if position not in taken}
    for entry in unknown:
        if entry["id"] in spare:
            raise HaistaError(
                f"{file.path}: category {entry['id']} is {entry['name']!r} here and {spare[entry['id']]!r} in the "
                "model; rename it if they are one class, or give it an id that the model does not use"
            )
    if unknown and not used & matched.keys():
        raise HaistaError(
            f"{file.path}: none of its classes ({some([entry['name'] for entry in unknown])}) is among the model's "
            f"({some(list(positions))}); rename them, or train with data.class_agnostic=True"
        )
    return matched
