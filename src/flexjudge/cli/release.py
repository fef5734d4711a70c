"""Commands that release a version and account for it."""

import json
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import (
    Json,
    Profile,
    Reason,
    SetsOption,
    VersionArgument,
    params_of,
    repeated_flags,
    workspace_here,
)
from flexjudge.cli.output import command, table
from flexjudge.errors import InputError, RefusedError

DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and change nothing.")]
ManifestOption = Annotated[bool, Option("--manifest", help="Print the InferenceService instead of applying it.")]


class AuditFormat(StrEnum):
    TREE = "tree"
    JSON = "json"
    HTML = "html"
    IN_TOTO = "in-toto"
    CARD = "card"


def promote(
    model: VersionArgument,
    override: Annotated[
        str | None, Option(metavar="REASON", help="Promote despite the gate. This is recorded for good.")
    ] = None,
    reason: Reason = None,
    canary: Annotated[int | None, Option(min=1, max=99, help="Give it only this percentage of the traffic.")] = None,
    dry_run: DryRun = False,
    manifest: ManifestOption = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Make a version the champion, after verifying its weights and its decision."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_release
        from flexjudge.params.stages import ReleaseStage
        from flexjudge.release.promotion import Promotion, Releaser

        asked = Promotion(model=model, reason=reason, override=override, canary=canary)
        with workspace.lock():
            result = Releaser(workspace, ReleaseStage.of(params), dry_run, manifest).promote(asked)
        output.result(result, lambda: show_release(output, result))


def rollback(
    reason: Reason = None,
    dry_run: DryRun = False,
    manifest: ManifestOption = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Return to the previous release."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_release
        from flexjudge.params.stages import ReleaseStage
        from flexjudge.release.promotion import Releaser

        result = Releaser(workspace_here(), ReleaseStage.of(params), dry_run, manifest).rollback(reason)
        output.result(result, lambda: show_release(output, result))


def amend(
    reason: Annotated[str, Option(metavar="TEXT", help="Why. It is recorded for good, with who did it.")],
    dry_run: DryRun = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Make the profile's suites the bar's exam, after you mended labels or removed items. It moves no limit."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_amendment
        from flexjudge.release import amending

        with workspace.lock():
            made = amending.amend(workspace, params, sets or (), reason, dry_run)
        output.result(made, lambda: show_amendment(output, made), RefusedError.exit_code if made.awaits else 0)


def approve(model: VersionArgument, profile: Profile = None, sets: SetsOption = None, as_json: Json = False) -> None:
    """Sign a version's latest decision with your key, for a policy that sets `approvals`."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_approval
        from flexjudge.release import approvals
        from flexjudge.release.opening import open_registry

        with workspace.lock():
            made = approvals.approve(open_registry(workspace, params.registry.name), model)
        output.result(made, lambda: show_approval(output, made))


def sign(
    reason: Reason = None,
    dry_run: DryRun = False,
    manifest: ManifestOption = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Sign the release log as it stands, to start using keys or to change to a new one."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_release
        from flexjudge.params.stages import ReleaseStage
        from flexjudge.release.promotion import Releaser

        with workspace.lock():
            result = Releaser(workspace, ReleaseStage.of(params), dry_run, manifest).sign(reason)
        output.result(result, lambda: show_release(output, result))


def models(
    rebuild: Annotated[bool, Option("--rebuild", help="First restore a lost or new MLflow from the store.")] = False,
    trust_store: Annotated[
        str | None,
        Option(metavar="REASON", help="Rebuild although MLflow has seen more, as after a restore. This is recorded."),
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """List the versions with every decision on them, and the releases with their scores."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_history
        from flexjudge.release import history
        from flexjudge.release.opening import open_registry

        if trust_store is not None and not rebuild:
            raise InputError("--trust-store goes with --rebuild.")
        workspace = workspace_here()
        for name, restored in history.rebuild(workspace, params.registry.name, trust_store).items() if rebuild else ():
            listed = ", ".join(f"v{number}" for number in restored)
            output.note(f"Restored {name} {listed} in MLflow." if restored else f"MLflow has every version of {name}.")
        found = history.history_of(open_registry(workspace, params.registry.name), run_ids=as_json)
        output.result(found, lambda: show_history(output, found))


def import_(
    model: Annotated[
        str, Argument(help="A model's folder, a hub id, an endpoint's URL, or a version: v3, @champion or NAME/v3.")
    ],
    revision: Annotated[
        str | None,
        Option(
            help="A hub revision. For an endpoint, your own name for the model behind it, such as its release date."
        ),
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Measure, gate and register a judge from elsewhere, or new settings for a version. Exits with the gate's code."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.cli.views import show_registration
        from flexjudge.release.importing import import_judge

        with workspace.lock():
            made = import_judge(workspace, model, revision, profile, sets or ())
        flags = repeated_flags(profile, sets)
        output.result(made, lambda: show_registration(output, made, flags, sets or ()), made.decision.exit_code)


def audit(
    model: Annotated[str, Argument(help="A version such as v3, or @champion.")] = "@champion",
    against: Annotated[str | None, Option(metavar="MODEL", help="Show what differs from this version.")] = None,
    trained_on: Annotated[
        str | None, Option(metavar="ID_OR_DIGEST", help="List the versions that this data went into.")
    ] = None,
    server: Annotated[str | None, Option(metavar="URL", help="Also ask this running server what it serves.")] = None,
    form: Annotated[AuditFormat, Option("--format", help="`card` is a model card in Markdown.")] = AuditFormat.TREE,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Show the chain from serving back to the prompts, and verify every link. Exits with 5 if one is broken."""
    with command(as_json or form == AuditFormat.JSON) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_audit
        from flexjudge.pages import render
        from flexjudge.params.stages import ReleaseStage
        from flexjudge.registry import provenance, queries
        from flexjudge.release import audit as stage
        from flexjudge.release.opening import all_registries, open_registry

        if server and (against or trained_on is not None):
            raise InputError("--server goes with the audit of one version. Leave out --against and --trained-on.")
        if trained_on is not None:
            uses = queries.trained_on(all_registries(workspace), trained_on)
            lines = [f"{use.name} v{use.version}{' (champion)' * use.champion}: {use.how}" for use in uses]
            output.result(
                {"versions": uses}, lambda: output.line("\n".join(lines) or "No version was trained on that.")
            )
        if against:
            registry = open_registry(workspace, params.registry.name)
            found = queries.difference(registry, registry.find(model), registry.find(against))
            rows = [[key, *values] for key, values in found.changed.items()]
            rows.append(["rows that the other lacks", *map(len, found.rows_only_in)])
            output.result(found, lambda: output.out.print(table(["", *(f"v{n}" for n in found.versions)], rows)))
        made = stage.audit(workspace, model, ReleaseStage.of(params), server)
        chain, code = provenance.chain(made), 0 if made.ok else RefusedError.exit_code
        if form in (AuditFormat.TREE, AuditFormat.JSON):
            output.result(made, lambda: show_audit(output, made, chain), code)
        if form == AuditFormat.HTML:
            text = render("audit.html", audit=made, chain=chain)
        elif form == AuditFormat.CARD and made.judge:
            raise InputError("A model card describes a judge, and this is a tuned policy.")
        elif not (made.ok and made.lineage):
            raise RefusedError(f"Nothing is attested for a version that fails its audit. {' '.join(made.problems)}")
        elif form == AuditFormat.IN_TOTO:
            statement = provenance.statement(made, made.lineage)
            output.result(statement, lambda: output.out.file.write(json.dumps(statement, indent=2) + "\n"))
        else:
            text = render("card.md", audit=made)
        output.result({form.value: text}, lambda: output.out.file.write(text), code)
