from pathlib import Path

import pytest

from flexjudge.errors import InputError
from flexjudge.params.profile import ModelParams
from flexjudge.workspace.tracked import require_pinned
from tests.support.commands import cli

pytestmark = pytest.mark.slow

HOSTED = ModelParams(model="http://teacher.invalid/v1")


def test_dvc_may_cache_an_endpoints_replies_only_under_a_revision(monkeypatch):
    cli("init", ".")
    Path("dvc.yaml").write_text("stages: {cached: {cmd: a}, fresh: {cmd: b, always_changed: true}}")
    require_pinned(HOSTED, "teacher")
    monkeypatch.setenv("DVC_STAGE", "fresh")
    require_pinned(HOSTED, "teacher")
    monkeypatch.setenv("DVC_STAGE", "cached")
    require_pinned(HOSTED.model_copy(update={"revision": "march"}), "teacher")
    with pytest.raises(InputError, match=r"teacher\.revision"):
        require_pinned(HOSTED, "teacher")
