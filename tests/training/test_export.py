import json
from pathlib import Path

import pytest

from flexjudge.models.finding import model_files
from flexjudge.params.judge import MediaParams
from flexjudge.training.export import copy_model


@pytest.mark.parametrize("split", [False, True])
def test_a_copy_differs_from_its_source_only_in_tiling_images_as_the_gate_does(split):
    source, copy = Path("source"), Path("copy")
    source.mkdir()
    copy.mkdir()
    images = {"do_image_splitting": not split, "size": 2048, "max_image_size": 512}
    (source / "preprocessor_config.json").write_text(json.dumps(images))
    (source / "model.safetensors").write_bytes(b"weights")
    (source / "modeling.py").write_text("raise SystemExit")
    copy_model(source, MediaParams(split_images=split), copy)
    assert sorted(path.name for path in copy.iterdir()) == [path.name for path in model_files(source)]
    assert (copy / "model.safetensors").read_bytes() == b"weights"
    written = json.loads((copy / "preprocessor_config.json").read_text())
    assert (written["do_image_splitting"], written["size"]) == (split, 2048 if split else 512)
