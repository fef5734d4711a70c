"""What is known before any training about whether a run's candidate could be promoted."""

from collections.abc import Sequence

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.evaluation.suites import Suite
from flexjudge.params.policy import Policy
from flexjudge.registry.versions import Registry
from flexjudge.release.approvals import require_enough_keys
from flexjudge.release.bar import Bar, listed
from flexjudge.release.disputes import refuse_disputes_as_suites
from flexjudge.release.eligibility import shortfalls_of_releases


def obstacles(registry: Registry, suites: Sequence[Suite], policy: Policy) -> list[str]:
    """Why no candidate could be promoted, however well it did on these suites under this policy."""
    log = registry.log()
    found = [unsigned] if (unsigned := log.objection()) else []
    # A sweep's winner is always gated again, on the whole of each suite.
    if log.champion and not any(suite.half for suite in suites):
        for title, texts in shortfalls_of_releases(registry, log, Bar.planned(suites, policy)).items():
            found.append(
                f"No candidate of this run could be promoted, since it asks less than {title}: {listed(texts)}. "
                "Put that back, or run `flexjudge amend --reason TEXT` if you mended labels or removed items. "
                "Otherwise it takes `flexjudge promote --override REASON`."
            )
    return found


def require_prospects(registry: Registry, suites: Sequence[Suite], policy: Policy, promotes: bool) -> None:
    """A run that is to promote stops. Any other may be an experiment, so it is only told."""
    refuse_disputes_as_suites(registry, suites)
    for obstacle in obstacles(registry, suites, policy):
        if promotes:
            raise RefusedError(f"{obstacle} Nothing was trained. Without --promote the run goes ahead.")
        progress.note(obstacle)


def require_keys(registry: Registry, policy: Policy) -> None:
    """Those that a promotion from this machine will need."""
    log = registry.log()
    log.keys.signer()
    require_enough_keys(log.keys, max(policy.approvals, log.quorums()[1]))
