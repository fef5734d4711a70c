import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from flexjudge.errors import FlexjudgeError
from flexjudge.models.finding import model_files
from flexjudge.params.judge import MediaParams
from flexjudge.training.export import copy_model, export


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


def exported(trained, keep_base, dtype=torch.float32):
    base, folder = Path("base"), Path("export")
    base.mkdir()
    folder.mkdir()
    save_file({"tuned": torch.tensor([4, 8], dtype=dtype), "frozen": torch.ones(2)}, base / "model.safetensors")
    save_file({"tuned": torch.tensor(trained)}, "trained.safetensors")
    export(base, Path("trained.safetensors"), MediaParams(), folder, keep_base)
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("keep_base", "expected"), [(0, [0, 16]), (0.25, [1, 14])])
def test_an_export_keeps_a_share_of_the_bases_weights(keep_base, expected, dtype):
    found = exported([0.0, 16.0], keep_base, dtype)
    assert (found["tuned"].tolist(), found["tuned"].dtype) == (expected, dtype)
    assert found["frozen"].tolist() == [1, 1]


def test_a_tensor_that_was_never_gathered_is_refused():
    with pytest.raises(FlexjudgeError, match=r"tuned has the shape \[1\], and \[2\] in the base"):
        exported([0.0], 0)
