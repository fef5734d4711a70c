"""How decisions, releases and audits look in a terminal."""

from typing import TYPE_CHECKING

from rich.tree import Tree

from flexjudge.cli.output import Output, plain, table
from flexjudge.records.decision import Decision, figure

if TYPE_CHECKING:
    from flexjudge.records.audit import Audit
    from flexjudge.registry.provenance import Link
    from flexjudge.release.promotion import ReleaseResult
    from flexjudge.stages.register import Registration

STYLES = {"pass": "green", "regressed": "red", "inconclusive": "yellow"}


def show_decision(output: Output, decision: Decision) -> None:
    rows = [
        [line.suite, line.method + f" ({line.metric})" * (line.metric != "accuracy"), f"{line.items:,}"]
        + [figure(line.values.get(judge), line.metric) for judge in decision.judges]
        for line in decision.scores
    ]
    output.out.print(table(["suite", "measured by", "items", *decision.judges], rows, numbers_from=2))
    output.line()
    output.line(decision.summary, f"bold {STYLES[decision.decision]}")
    # A pass is explained by its main comparisons.
    for check in decision.failures or [
        c for c in decision.checks if c.slice is None and c.kind in ("judging", "probe", "media")
    ]:
        output.line(f"  {check.status}: {check.sentence}")
    if decision.waived:
        output.line(f"  Not evaluated, as the policy waives it: {', '.join(decision.waived)}.")


def show_registration(output: Output, made: "Registration", flags: str) -> None:
    """`flags` repeats the options that the next command needs to reach the same model."""
    name, passed = f"v{made.version}", made.decision.decision == "pass"
    show_decision(output, made.decision)
    output.line()
    output.line(f"Report: {made.report}")
    state = "the champion" if made.champion else "registered" if passed else "registered as blocked"
    output.line(f"{made.name} {name} is {state}.")
    output.line(f"Next: flexjudge {'promote' if passed and not made.champion else 'audit'} {name}{flags}", "bold")


def show_release(output: Output, result: "ReleaseResult") -> None:
    """With a manifest, standard output holds that alone, so that it can be redirected to a file."""
    say = output.note if result.manifest else output.line
    for change in result.changes:
        say(f"  {change}")
    champion = f"{result.name} v{result.champion}" if result.champion else "No version"
    say(
        f"Dry run: nothing was changed. {champion} would be the champion."
        if result.dry_run
        else f"{champion} is the champion."
    )
    if result.manifest:
        from ruamel.yaml import YAML

        YAML().dump(result.manifest, output.out.file)


def show_audit(output: Output, audit: "Audit", chain: "list[Link]") -> None:
    def grow(tree: Tree, links: "list[Link]") -> Tree:
        for link in links:
            grow(tree.add(plain(link.text)), link.parts)
        return tree

    output.out.print(grow(Tree(plain(f"{audit.name} v{audit.version.number}", "bold")), chain))
    for problem in audit.problems:
        output.line(f"FAILED: {problem}", "red")
    if audit.ok:
        output.line(
            "Intact: every file was hashed again, and the decision recomputed from the stored replies.", "green"
        )
