import fcntl
import gc
import os
from pathlib import Path
from unittest import mock

import httpcore2
import pytest
from hypothesis import HealthCheck, settings

# No test may reach the developer's own services, or look for credentials on the network.
_SERVICES = ("AWS_", "AZUR", "GOOGLE_", "MLFLOW_", "KUBE", "KF_", "FLEXJUDGE_")
for name in list(os.environ):
    if name.startswith(_SERVICES) and not name.startswith("FLEXJUDGE_TEST_"):
        del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "KUBECONFIG": os.devnull,
    "OMP_NUM_THREADS": "1",
}

from flexjudge.gc_tuning import tune_gc  # noqa: E402  (the package also turns telemetry off)

tune_gc()

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# `make test-cluster` runs these, without this file.
collect_ignore = ["cluster"]
pytest_plugins = ["tests.support.services"]


@pytest.fixture(autouse=True)
def environment():
    """A variable that a test or the product sets would otherwise reach whichever test its worker runs next."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with its own state."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True, scope="module")
def frozen_heap():
    """Unloading a model collects garbage, which would walk every package and MLflow client of the earlier tests."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def authorities_read_once():
    """Each new HTTP client would read all of the machine's certificates, which takes longer than its requests."""
    read, contexts = httpcore2.default_ssl_context, {}

    def context(**options):
        key = Path(os.environ.get("SSL_CERT_FILE", os.devnull)).absolute(), *options.items()
        return contexts.get(key) or contexts.setdefault(key, read(**options))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpcore2, "default_ssl_context", context)
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not os.environ.get("FLEXJUDGE_TEST_DATA"):
        pytest.skip("FLEXJUDGE_TEST_DATA does not name the folder of third-party test files")
    return Path(os.environ["FLEXJUDGE_TEST_DATA"])


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Build a folder once for all of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def once(name, build):
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (root / name).exists():
                (root / f"{name}.draft").mkdir(exist_ok=True)
                build(root / f"{name}.draft")
                (root / f"{name}.draft").rename(root / name)
        return root / name

    return once


@pytest.fixture(scope="session")
def tiny(build_once):
    """A tiny SmolVLM that really tells red from blue, with data and a profile for it."""
    from tests.support.tiny import build

    return build_once("tiny", build)


# What `make setup` alone does not provide.
_NEEDS_MORE = {"shared_data", "s3_server", "azure_server", "gpu_python", "servers", "browser"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` leaves out what needs a server, third-party files, a second environment, a browser or a GPU."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        on_servers = parameters.get("each_store") == "servers" or item.get_closest_marker("xdist_group")
        if on_servers or item.get_closest_marker("gpu") or _NEEDS_MORE & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if (repeats := item.get_closest_marker("repeats")) and item.callspec.id in repeats.args:
            item.add_marker(pytest.mark.exhaustive)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure, unless the test needs a GPU or CI was told that it has no third-party files."""
    report = yield
    excused = item.get_closest_marker("gpu") or (
        os.environ.get("FLEXJUDGE_TEST_DATA") == "" and "shared_data" in item.fixturenames
    )
    if report.skipped and os.environ.get("FLEXJUDGE_TEST_NO_SKIPS") and not excused:
        report.outcome = "failed"
    return report


@pytest.fixture
def factory(monkeypatch):
    from tests.support.judges import Factory

    return Factory(monkeypatch)


@pytest.fixture(scope="session")
def random_model(build_once):
    """Gives the folder of a tiny `vl`, `vl3`, `qwen35`, `omni`, `omni3`, `gemma` or `llama`."""
    from tests.support import qwen

    return lambda kind: build_once(kind, getattr(qwen, f"build_{kind}"))


@pytest.fixture(scope="session")
def gpu_python():
    """An interpreter that has vLLM and DeepSpeed."""
    return os.environ.get("FLEXJUDGE_TEST_GPU_PYTHON") or pytest.skip("FLEXJUDGE_TEST_GPU_PYTHON is not set")


@pytest.fixture(scope="session")
def code_of(build_once):
    """Gives the folder of the code that wrote format 1 or 2."""
    from tests.support.commands import ROOT, shell

    def extract(commit, folder):
        shell("git", "-C", ROOT, "archive", f"--output={folder}/code.tar", commit)
        shell("tar", "-xf", "code.tar", cwd=folder)

    commits = {1: "b2a0d80", 2: "f39ad63"}
    return lambda number: build_once(f"release-{number}", lambda folder: extract(commits[number], folder))
