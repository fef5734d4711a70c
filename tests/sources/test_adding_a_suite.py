import re
from pathlib import Path

from flexjudge.sources import benchmarks
from flexjudge.sources.catalog import catalog
from tests.support.commands import ROOT, cli
from tests.support.endpoint import endpoint, merit


def test_the_one_file_that_the_manual_shows_adds_a_suite(workspace, monkeypatch, request):
    _, code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    Path("my_votes.py").write_text(code)
    Path("votes.csv").write_text("ask,left,right,vote\nWhy?,worth 2,worth 9,R\n")
    monkeypatch.setattr(benchmarks, "__path__", [*benchmarks.__path__, str(workspace)])
    catalog.cache_clear()
    request.addfinalizer(catalog.cache_clear)
    assert "Ask its authors" in cli("suites").out
    with endpoint(merit) as url:
        assert (
            cli("evaluate", url, "--suite=my-votes", "--from=.", "--json").json["suites"]["my-votes"]["accuracy"] == 1
        )
