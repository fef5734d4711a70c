"""Our overlays, as a user would change and apply them."""

import shutil
import tempfile
import uuid
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.commands import ROOT

STRICT = "apply", "--server-side", "--validate=strict", "--warnings-as-errors"


def rendered(kubectl, overlay, components, changes):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT / "manifests", Path(folder, "manifests")) / "overlays" / overlay
        text = (copy / "kustomization.yaml").read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        text += f"components: {[f'../../components/{name}' for name in components]}\n"
        (copy / "kustomization.yaml").write_text(text)
        return kubectl("kustomize", copy).out


def applied(kubectl, overlay, components=()):
    """In new namespaces under Pod Security `restricted`: NAME and NAME-serving. Returns NAME and the objects."""
    name = f"team-{uuid.uuid4().hex[:8]}"
    restricted = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    for namespace in (name, f"{name}-serving"):
        kubectl("create", "namespace", namespace)
        kubectl("label", "namespace", namespace, *restricted)
    changes = {"namespace: kubeflow": f"namespace: {name}", '"flexjudge-serving"': f'"{name}-serving"'}
    text = rendered(kubectl, overlay, components, changes)
    kubectl(*STRICT, "-f", "-", input=text)
    return name, list(YAML(typ="safe").load_all(text))
