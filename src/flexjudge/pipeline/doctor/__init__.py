"""Check a cluster and its services before any GPU time is spent."""

from collections.abc import Iterator

from flexjudge.errors import FlexjudgeError
from flexjudge.pipeline.doctor import kubeflow, machines, services, serving, tasks
from flexjudge.pipeline.doctor.checks import Diagnostic, Site
from flexjudge.records.base import Record


class Finding(Record):
    check: str
    ok: bool
    detail: str
    mend: str | None = None


def findings(site: Site) -> Iterator[Finding]:
    checks: list[Diagnostic] = [*kubeflow.CHECKS, *services.CHECKS, *tasks.CHECKS]
    checks += serving.CHECKS if site.params.serving.namespace else serving.WHERE_NOTHING_IS_SERVED
    found = [_finding(check, site) for check in checks]
    yield from found
    # A pod that no node can take would wait until the time is up.
    if all(finding.ok for finding in found):
        yield _finding(machines.CHECK, site)


def _finding(check: Diagnostic, site: Site) -> Finding:
    try:
        return Finding(check=check.name, ok=True, detail=check.run(site))
    except FlexjudgeError as error:
        return Finding(check=check.name, ok=False, detail=str(error), mend=check.mend)
