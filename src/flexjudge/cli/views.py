"""How decisions, releases and audits look in a terminal."""

import shlex
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from rich.tree import Tree

from flexjudge.cli.output import Output, plain, table
from flexjudge.records.advice import NextStep
from flexjudge.records.decision import Decision, figure, points
from flexjudge.records.tricks import TRICK_KINDS, TrickCost

if TYPE_CHECKING:
    from flexjudge.pipeline.forecast import Forecast
    from flexjudge.records.audit import Audit
    from flexjudge.records.releases import Correction
    from flexjudge.registry.provenance import Link
    from flexjudge.release.amending import Amendment
    from flexjudge.release.approvals import ApprovalResult
    from flexjudge.release.history import History
    from flexjudge.release.promotion import ReleaseResult
    from flexjudge.release.recording import Registration

STYLES = {"pass": "green", "regressed": "red", "inconclusive": "yellow"}


def show_decision(output: Output, decision: Decision) -> None:
    rows = [
        [line.suite, line.measured_by, f"{line.items:,}"]
        + [figure(line.values.get(judge), line.metric) for judge in decision.judges]
        for line in decision.scores
    ]
    if rows or not decision.pools:
        output.out.print(table(["suite", "measured by", "items", *decision.judges], rows, numbers_from=2))
        output.line()
    if decision.tricks:
        _show_trick_costs(output, decision)
        output.line()
    output.line(decision.summary, f"bold {STYLES[decision.decision]}")
    # A pass is explained by its main comparisons.
    for check in decision.failures or [
        c for c in decision.checks if c.slice is None and c.kind in ("judging", "probe", "media", "pool")
    ]:
        output.line(f"  {check.status}: {check.sentence}")
    for note in decision.notes:
        output.line(f"  {note}")
    if decision.waived:
        output.line(f"  Not evaluated, as the policy waives it: {', '.join(decision.waived)}.")
    for advice in decision.advice:
        output.line(f"\n{advice.finding}", "bold")
        output.line(advice.remedy)


def _show_trick_costs(output: Output, decision: Decision) -> None:
    """Each kind over all suites. The report has them suite by suite."""
    judges = list(dict.fromkeys(found.judge for found in decision.tricks))
    judges.sort(key=lambda judge: judge == "candidate")
    rows = []
    for kind in TRICK_KINDS:
        by_judge = [
            [found for found in decision.tricks if (found.kind, found.judge) == (kind, judge)] for judge in judges
        ]
        if items := sum(found.items for found in by_judge[-1]):
            rows.append([kind, f"{items:,}", *map(_mean_cost, by_judge)])
    output.out.print(table(["points lost to the trick", "items", *judges], rows, numbers_from=1))


def _mean_cost(costs: list[TrickCost]) -> str:
    return points(fmean([found.cost for found in costs], [found.items for found in costs]) if costs else None)


def show_registration(output: Output, made: "Registration", flags: str, sets: Sequence[str] = ()) -> None:
    """`flags` repeats the options that the next command needs to reach the same model, and `sets` are all overrides."""
    name, passed = f"v{made.version}", made.decision.decision == "pass"
    show_decision(output, made.decision)
    output.line()
    output.line(f"Report: {made.report}")
    state = "registered" if passed else "registered as blocked"
    if made.decision.waits:
        state = "registered, and waits for labels"
    output.line(f"{made.name} {name} is {'the champion' if made.champion else state}.")
    if made.decision.champion and not made.champion:
        output.line(f"It was {made.decision.occasion}.")
    if made.objection:
        output.line(made.objection, "yellow")
    if made.awaits:
        output.line(made.awaits, "yellow")
    promotable = passed and not made.champion and not made.objection
    step = made.next_step or NextStep(words=["promote" if promotable else "audit", name])
    output.line(f"Next: {next_command(step, flags, sets)}", "bold")


def next_command(step: NextStep, flags: str, sets: Sequence[str]) -> str:
    options = shlex.split(flags)
    for override in sets:
        if step.keeps(override) and override not in options:
            options += ["--set", override]
    return step.command(*options)


def show_history(output: Output, history: "History") -> None:
    from flexjudge.registry.provenance import decision_line, release_line

    if not history.versions:
        output.line(f"{history.name} has no versions yet. Make one with `flexjudge run`.")
        return
    rows: list[list[object]] = []
    for version in history.versions:
        decisions = [plain(decision_line(made), STYLES.get(made.outcome, "")) for made in version.decisions]
        first, *later = decisions or [plain(version.outcome)]
        role = "champion" if version.number == history.champion else "freed" if version.freed else ""
        rows.append([f"v{version.number}", version.weights[:12], f"{version.created:%Y-%m-%d %H:%M} UTC", role, first])
        rows += [["", "", "", "", line] for line in later]
    output.out.print(table([history.name, "weights", "registered", "", "decisions"], rows))
    output.line("\nReleases" if history.releases else "\nNo releases yet.", "bold")
    for entry in history.releases:
        output.line(release_line(entry))
    if history.scores:
        output.line()
        _show_release_scores(output, history)


def _show_release_scores(output: Output, history: "History") -> None:
    suites = list(dict.fromkeys(score.suite for release in history.scores for score in release.scores))
    rows = []
    for release in history.scores:
        figures = {score.suite: figure(score.value, score.metric) for score in release.scores}
        rows.append([release.release, f"v{release.version}", *(figures.get(suite, "-") for suite in suites)])
    output.out.print(table(["release", "champion", *suites], rows, numbers_from=2))


def show_forecast(output: Output, forecast: "Forecast") -> None:
    from flexjudge.evaluation.size import too_small

    stages = [[stage, "cached" if cached else "would run"] for stage, cached in forecast.cached.items()]
    output.out.print(table(["stage", ""], stages))
    output.line()
    asked = [
        [s.role, s.model, f"{s.calls:,}", f"{s.prompt_tokens:,}", f"{s.reply_tokens:,}"] for s in forecast.spending
    ]
    output.out.print(table(["asked for at most", "", "calls", "prompt tokens", "reply tokens"], asked, numbers_from=2))
    output.line()
    sizes = [
        [s.suite, f"{s.items:,}", f"{s.clusters:,}", points(s.margin), points(s.smallest_loss), points(s.usual_loss)]
        for s in forecast.suites
    ]
    columns = ["suite", "items", "independent", "margin", "smallest loss ruled out", "with usual noise"]
    output.out.print(table(columns, sizes, numbers_from=1))
    for size in forecast.suites:
        if size.clusters_for_an_equal:
            output.line(too_small(size), "yellow")
    for obstacle in forecast.obstacles:
        output.line(obstacle, "yellow")
    output.line(f"\nA new candidate would be attempt {forecast.attempt}. Dry run: nothing was changed.")


def show_release(output: Output, result: "ReleaseResult") -> None:
    """With a manifest, standard output holds that alone, so that it can be redirected to a file."""
    say = output.note if result.manifest else output.line
    for made in result.changes:
        say(f"  {made}")
    champion = f"{result.name} v{result.champion}" if result.champion else "No version"
    say(
        f"Dry run: nothing was changed. {champion} would be the champion."
        if result.dry_run
        else f"{champion} is the champion."
    )
    if result.manifest:
        from ruamel.yaml import YAML

        YAML().dump(result.manifest, output.out.file)


def show_approval(output: Output, made: "ApprovalResult") -> None:
    show_decision(output, made.decision)
    output.line()
    if made.objection:
        output.line(f"This also approves an override. {made.objection}", "yellow")
    if made.corrections:
        output.line("This also approves an amendment of the exam:", "yellow")
        _show_corrections(output, made.corrections)
    place = "as the champion" if made.champion in (None, made.version) else f"to replace v{made.champion}"
    output.line(f"Approved {made.name} v{made.version} {place}, on the decision {made.digest[:12]}.", "bold")
    if made.approved_by:
        given = " and ".join(made.approved_by)
        output.line(f"It has the approval of {given}, and needs {made.needed}. Whoever releases it counts as one.")


def show_amendment(output: Output, made: "Amendment") -> None:
    _show_corrections(output, made.corrections)
    if made.decision:
        output.line()
        show_decision(output, made.decision)
        output.line()
    for change in made.changes:
        output.line(f"  {change}")
    if made.awaits:
        output.line(f"The exam is not amended yet. {made.awaits}", "yellow")
    elif made.decision:
        output.line(f"The exam is amended, and {made.name} v{made.champion} is still the champion.", "bold")
    elif made.corrections:
        output.line("Dry run: nothing was changed.")
    else:
        output.line("Nothing to amend: the profile's suites are the bar's exam.")


def _show_corrections(output: Output, corrections: "list[Correction]") -> None:
    from flexjudge.registry.provenance import correction_lines

    for line in correction_lines(corrections, most=len(corrections)):
        output.line(f"  {line}")


def show_audit(output: Output, audit: "Audit", chain: "list[Link]") -> None:
    def grow(tree: Tree, links: "list[Link]") -> Tree:
        for link in links:
            grow(tree.add(plain(link.text)), link.parts)
        return tree

    output.out.print(grow(Tree(plain(f"{audit.name} v{audit.version.number}", "bold")), chain))
    for problem in audit.problems:
        output.line(f"FAILED: {problem}", "red")
    for note in audit.notes:
        output.line(note, "yellow")
    for gap in audit.unchecked:
        output.line(f"Not checked: {gap}", "yellow")
    done = "every file was hashed again, and each decision recomputed from the stored replies."
    if audit.ok and audit.unchecked:
        output.line(f"Intact as far as checked: {done}", "yellow")
    elif audit.ok:
        output.line(f"Intact: {done}", "green")
