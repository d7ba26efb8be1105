"""Trains the two models on a pool's own photos, with the engine behind `train_net.py`."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from haista_d2 import get_config, train
from haista_d2.errors import HaistaError
from haista_d2.inference.checkpoints import checkpoints_in

from ..outline.files import write_shots
from ..raw import Shot

_STEPS = 2.5  # of the outline regressor, for each photo
_FEWEST, _MOST = 400, 1500


@dataclass(frozen=True)
class Models:
    """Where the two models come from: a run's folder each, or else training."""

    centre: Path | None = None
    outline: Path | None = None
    steps: int | None = None  # of the outline regressor. The centre regressor takes a quarter.
    rays: int = 16
    vgg: str = "timm/vgg16.tv_in1k"  # the centre regressor's initial weights; empty for none

    def runs(self, shots: Sequence[Shot], folder: Path, device: str) -> tuple[Path, Path]:
        """The centre's and the outline's run. Training in `folder` goes on where it stopped."""
        if self.centre and self.outline:
            return self.centre, self.outline
        file = folder / "rough.json"
        write_shots(file, shots)
        inputs = hashlib.sha256(file.read_bytes() + repr(self).encode())
        runs = folder / inputs.hexdigest()[:12]
        needed = [path.resolve() for path in (runs, self.centre, self.outline) if path]
        for older in folder.glob("*/"):
            if not any(path.is_relative_to(older.resolve()) for path in needed):
                shutil.rmtree(older)
        steps = self.steps or min(max(round(_STEPS * len(shots)), _FEWEST), _MOST)

        def trained(name: str, steps: int, *overrides: str) -> Path:
            run = runs / name
            data = [f"data.train_json={file}", f"data.train_images={folder}"]
            options = [f"train.output_dir={run}", f"train.max_iter={steps}", f"train.device={device}"]
            if not (run / "model_final.pth").is_file():
                cfg = get_config(f"synthgen/{name}_cpu", [*data, *options, *overrides])
                train(cfg, resume=bool(checkpoints_in(run)))
            return run

        start = f"train.init_checkpoint={self.vgg}", "train.init_convention=torchvision"
        try:
            centre = self.centre or trained("centre", max(1, steps // 4), *start)
        except HaistaError as error:
            raise HaistaError(
                re.sub("train.init_checkpoint=.*", "--vgg FOLDER; --vgg none needs none", str(error))
            ) from None
        return centre, self.outline or trained("outline", steps, f"model.rays={self.rays}")
