"""Commands that release a version and account for it."""

import json
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Json, Profile, Sets, Version, params_of
from flexjudge.cli.output import command, plain, table
from flexjudge.errors import InputError, RefusedError

DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and change nothing.")]
Manifest = Annotated[bool, Option("--manifest", help="Print the InferenceService instead of applying it.")]


class Format(StrEnum):
    TREE = "tree"
    JSON = "json"
    HTML = "html"
    IN_TOTO = "in-toto"
    CARD = "card"


def promote(
    model: Version,
    override: Annotated[
        str | None, Option(metavar="REASON", help="Promote despite the gate. This is recorded for good.")
    ] = None,
    canary: Annotated[int | None, Option(min=1, max=99, help="Give it only this percentage of the traffic.")] = None,
    dry_run: DryRun = False,
    manifest: Manifest = False,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Make a version the champion, after verifying its weights and its decision."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_release
        from flexjudge.release.promotion import Releaser

        result = Releaser(params, dry_run, manifest).promote(model, override, canary)
        output.result(result, lambda: show_release(output, result))


def rollback(
    reason: Annotated[str | None, Option(help="Recorded in the release log.")] = None,
    dry_run: DryRun = False,
    manifest: Manifest = False,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Return to the previous release."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_release
        from flexjudge.release.promotion import Releaser

        result = Releaser(params, dry_run, manifest).rollback(reason)
        output.result(result, lambda: show_release(output, result))


def models(profile: Profile = None, sets: Sets = None, as_json: Json = False) -> None:
    """List the versions, their decisions and the release history."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import STYLES
        from flexjudge.registry.provenance import release_line
        from flexjudge.registry.versions import Registry

        registry = Registry(params.registry.name)
        log, versions = registry.log(), registry.versions()
        champion = log.version

        def show() -> None:
            rows = [
                [
                    f"v{v.number}",
                    plain(v.outcome, STYLES.get(v.outcome, "")),
                    v.weights[:12],
                    f"{v.created:%Y-%m-%d %H:%M} UTC",
                ]
                + ["champion"] * (v.number == champion)
                for v in versions
            ]
            if not rows:
                output.line(f"{registry.name} has no versions yet. Make one with `flexjudge run`.")
                return
            output.out.print(table([registry.name, "decision", "weights", "registered", ""], rows))
            output.line("\nReleases" if log.entries else "\nNo releases yet.", "bold")
            for entry in log.entries:
                output.line(release_line(entry))

        output.result(
            {"name": registry.name, "champion": champion, "versions": versions, "releases": log.entries}, show
        )


def audit(
    model: Annotated[str, Argument(help="A version such as v3, or @champion.")] = "@champion",
    against: Annotated[str | None, Option(metavar="MODEL", help="Show what differs from this version.")] = None,
    trained_on: Annotated[
        str | None, Option(metavar="ID_OR_DIGEST", help="List the versions that this data went into.")
    ] = None,
    form: Annotated[Format, Option("--format", help="`card` is a model card in Markdown.")] = Format.TREE,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Show the chain from serving back to the prompts, and verify every link. Exits with 5 if one is broken."""
    with command(as_json or form == Format.JSON) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_audit
        from flexjudge.pages import render
        from flexjudge.registry import provenance, queries
        from flexjudge.registry.versions import Registry
        from flexjudge.release import audit as stage

        if trained_on is not None:
            uses = queries.trained_on(Registry(params.registry.name), trained_on)
            lines = [f"{use.name} v{use.version}{' (champion)' * use.champion}: {use.how}" for use in uses]
            output.result(
                {"versions": uses}, lambda: output.line("\n".join(lines) or "No version was trained on that.")
            )
        if against:
            registry = Registry(params.registry.name)
            found = queries.difference(registry, registry.find(model), registry.find(against))
            rows = [[key, *values] for key, values in found.changed.items()]
            rows.append(["rows that the other lacks", *map(len, found.rows_only_in)])
            output.result(found, lambda: output.out.print(table(["", *(f"v{n}" for n in found.versions)], rows)))
        made = stage.audit(model, params)
        chain, code = provenance.chain(made), 0 if made.ok else RefusedError.exit_code
        if form in (Format.TREE, Format.JSON):
            output.result(made, lambda: show_audit(output, made, chain), code)
        if form == Format.HTML:
            text = render("audit.html", audit=made, chain=chain)
        elif form == Format.CARD and made.judge:
            raise InputError("A model card describes a judge, and this is a tuned policy.")
        elif not (made.ok and made.lineage):
            raise RefusedError(f"Nothing is attested for a version that fails its audit. {' '.join(made.problems)}")
        elif form == Format.IN_TOTO:
            statement = provenance.statement(made, made.lineage)
            output.result(statement, lambda: output.out.file.write(json.dumps(statement, indent=2) + "\n"))
        else:
            text = render("card.md", audit=made)
        output.result({form.value: text}, lambda: output.out.file.write(text), code)
