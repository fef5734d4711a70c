"""Write evidence and the gate's compiled command, for a container that mounts the folder at /work."""

import json
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests import conftest  # noqa: F401  (keeps the developer's own services out of reach)
from tests.support.commands import ROOT
from tests.support.judges import Factory

if __name__ == "__main__":
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(sys.argv[1])
        Factory(patch).gated()
        spec = next(YAML(typ="safe").load_all(ROOT / "pipelines/compiled/retrain.yaml"))
        ports = spec["components"]["comp-gate"]

        def artifacts(side, place):
            named = ports[f"{side}Definitions"]["artifacts"].items()
            return {name: {"artifacts": [{"uri": place(name), "type": port["artifactType"]}]} for name, port in named}

        given = {
            "inputs": {"artifacts": artifacts("input", lambda _: "/work/build/evaluate")},
            "outputs": {"artifacts": artifacts("output", "/work/out/{}".format), "outputFile": "/work/out/result.json"},
        }
        container = spec["deploymentSpec"]["executors"]["exec-gate"]["container"]
        words = [json.dumps(given) if word == "{{$}}" else word for word in container["command"] + container["args"]]
        Path("command").write_text("\0".join(words))
