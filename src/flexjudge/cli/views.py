"""How results look in a terminal."""

from typing import TYPE_CHECKING

from rich.tree import Tree

from flexjudge.cli.output import Output, plain, table
from flexjudge.records.decision import Decision, figure

if TYPE_CHECKING:
    from flexjudge.evaluation.comparison import Standing
    from flexjudge.records.audit import Audit
    from flexjudge.registry.provenance import Link
    from flexjudge.scoring.figures import Figure
    from flexjudge.scoring.summary import SuiteScore
    from flexjudge.stages.register import Registration
    from flexjudge.stages.release import ReleaseResult

STYLES = {"pass": "green", "regressed": "red", "inconclusive": "yellow"}


def show_scores(output: Output, suites: "dict[str, SuiteScore]") -> None:
    from flexjudge.evaluation.comparison import official_figure

    for name, suite in suites.items():
        counted = suite.task in ("pair", "probe")
        official = official_figure(name, suite)
        rows = [
            [
                title.replace("_", " ") + " (as its own scorer counts)" * (title == official != "accuracy"),
                *_interval(title, found),
            ]
            for title, found in suite.figures.items()
            if title == official or not title.endswith("_dropped") or found.value != suite.figures["accuracy"].value
        ]
        shares = {"unreadable": suite.unreadable, "tied": suite.tied, "order consistency": suite.order_consistency}
        if counted:
            shares |= {"a constant answer": suite.constant_answer, "majority vote": suite.voted_accuracy}
            shares |= {f"slice {part} ({found.items:,})": found.accuracy for part, found in suite.slices.items()}
        rows += [[title, figure(share, "accuracy")] for title, share in shares.items() if share is not None]
        if len(suite.by_votes) > 1:
            rows += [
                [f"with {count} of the votes", figure(value, "accuracy" if counted else None)]
                for count, value in suite.by_votes.items()
            ]
        output.out.print(
            table(
                [f"{name}: {suite.items:,} items, {suite.judgments:,} judgments", "value", "95% interval"],
                rows,
                numbers_from=1,
            )
        )
        output.line()


def _interval(title: str, found: "Figure") -> list[str]:
    unit = "accuracy" if "accuracy" in title or title in ("precision", "recall", "f1", "majority_class") else None
    return [figure(found.value, unit), f"{figure(found.lower, unit)} to {figure(found.upper, unit)}"]


def show_standings(output: Output, standings: "list[Standing]") -> None:
    for standing in standings:
        rows = [
            [
                entry.judge + " (published)" * entry.published,
                *(_interval(standing.metric, entry.figure) if entry.figure else ["-", "-"]),
                figure(entry.official, standing.metric),
                *(
                    figure(getattr(entry.score, share, None), "accuracy")
                    for share in ("unreadable", "tied", "order_consistency")
                ),
            ]
            for entry in standing.entries
        ]
        columns = [
            standing.suite,
            standing.metric,
            "95% interval",
            "as its own scorer counts",
            "unreadable",
            "tied",
            "consistent",
        ]
        output.out.print(table(columns, rows, numbers_from=1))
        output.line()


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
