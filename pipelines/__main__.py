"""Compile every pipeline, for the package and as Kubernetes objects: `python -m pipelines [ROOT]`."""

import sys
from pathlib import Path

from kfp import compiler
from kfp.compiler.compiler_utils import KubernetesManifestOptions

from flexjudge.records.files import file_digest
from pipelines.check import check
from pipelines.dpo import dpo
from pipelines.promote import promote
from pipelines.retrain import retrain
from pipelines.sweep import sweep

root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
for name, pipeline in {"retrain": retrain, "sweep": sweep, "promote": promote, "dpo": dpo, "check": check}.items():
    package, objects = root / f"pipelines/compiled/{name}.yaml", root / f"manifests/components/pipelines/{name}.yaml"
    for path in (package, objects):
        path.parent.mkdir(parents=True, exist_ok=True)
    compiler.Compiler().compile(pipeline, str(package))
    # The name under which `flexjudge submit` looks for this version.
    version = f"flexjudge-{name}-{file_digest(package)[:12]}"
    options = KubernetesManifestOptions(pipeline_version_name=version, include_pipeline_manifest=True)
    compiler.Compiler().compile(
        pipeline, str(objects), kubernetes_manifest_options=options, kubernetes_manifest_format=True
    )
