"""Run with the first release's own code and test support on the path, to write its state into the current folder.

v1 and v2 are released, v3 is released and rolled back, v4 is blocked, v5 is blocked and then passed under a laxer
policy, v6 passed, and v7 passed with another prompt. A second registered model has a champion by override.
"""

import json
from pathlib import Path

import pytest

from tests.support.commands import cli, write_lines
from tests.support.judges import Factory

factory = Factory(pytest.MonkeyPatch())
factory.configure(evaluate={"suites": {"text": {"source": "generated:scenes", "limit": 200, "seed": 1}}})
for accuracy in (1.0, 0.9, 0.95):
    factory.champion(accuracy)
cli("rollback", "--reason=too slow")
factory.version(0.4)
cli("gate", factory.version(0.7), "--policy", write_lines("lax.yaml", [{"margin": 0.5}]))
factory.version(0.95)
factory.configure(prompt={"style": "full"})
factory.version(0.95)
factory.configure(prompt={"style": "brief"})
factory.configure(registry={"name": "overridden"})
cli("promote", factory.version(0.4), "--override=a drill")
factory.configure(registry={"name": factory.name})
shown = {"profile": factory.profile, "models": cli("models", "--json").json}
shown["audits"] = [cli("audit", f"v{number}", "--json").json for number in range(1, 8)]
Path("shown.json").write_text(json.dumps(shown))
