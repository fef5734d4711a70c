"""A pool through the compiled pipeline, with a tiny real model."""

import pytest

from tests.support.commands import cli
from tests.support.tiny import install

POOL = "--set=evaluate.pools.traffic={source: data/suites/colors.jsonl, labels: labels.csv}"


@pytest.mark.slow
def test_a_run_judges_its_pool_of_images(tiny, embedded):
    install(tiny)
    decision = cli("run", POOL, "--json").json["decision"]
    assert "traffic unreadable replies" in {check["name"] for check in decision["checks"]}
