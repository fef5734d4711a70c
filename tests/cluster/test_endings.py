"""Runs that do not pass. Neither is a lost pod, so neither is tried again."""

from tests.support.tiny import TOO_HOT


def test_a_damaged_candidate_ends_at_blocked(site, workspace, listener):
    ended = workspace.flexjudge("submit", "--wait", "--json", *TOO_HOT, "--promote", code=3).json
    run = ended["id"]
    assert site.tasks(run)[-5:] == ["evaluate", "gate", "register", "blocked_regressed", "finish"]
    assert listener.heard(run) == ("FAILED", "blocked", "regressed")
    assert ended["block"]["decision"]["advice"]
    listed = {found["id"]: found for found in workspace.flexjudge("runs", "--cluster", "--json").json["runs"]}
    assert (listed[run]["outcome"], listed[run]["log"]) == ("blocked", ended["link"])


def test_a_crash_is_posted_as_one(site, workspace, listener):
    ended = workspace.flexjudge("submit", "--wait", "--json", "--set=curate.rows=5000", code=1).json
    run = ended["id"]
    assert "curate failed" in ended["failure"] and "curate.rows is 5,000" in ended["failure"]
    assert site.tasks(run)[-2:] == ["curate", "finish"] and site.tasks(run).count("curate") == 1
    assert listener.heard(run) == ("FAILED", "crashed", None)
