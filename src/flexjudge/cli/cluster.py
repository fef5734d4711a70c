"""Commands that reach a Kubeflow Pipelines server."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.options import (
    SIZES,
    DataRev,
    Forecasting,
    Json,
    Profile,
    Promote,
    Reason,
    SetsOption,
    Sweeping,
    params_of,
    trials_of,
    workspace_here,
)
from flexjudge.cli.output import command
from flexjudge.cli.retrain import show_dry_run
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.pipeline.kfp.remote import Started

Host = Annotated[str | None, Option(help="KFP's URL. By default KF_PIPELINES_ENDPOINT, else the kubeconfig's cluster.")]
NamespaceOption = Annotated[str | None, Option(help="Sets cluster.namespace.")]
ImagesOption = Annotated[Path | None, Option(exists=True, dir_okay=False, help="The digests that `make images` wrote.")]


class Pipeline(StrEnum):
    RETRAIN = "retrain"
    SWEEP = "sweep"
    DPO = "dpo"
    PROMOTE = "promote"


def submit(
    pipeline: Annotated[Pipeline, Option(help="What to run.")] = Pipeline.RETRAIN,
    wait: Annotated[bool, Option("--wait", help="Follow the run, and exit with the gate's code.")] = False,
    promote: Promote = False,
    over: Sweeping = SIZES,
    model: Annotated[str | None, Option(help="The version for the promote pipeline.")] = None,
    override: Annotated[
        str | None, Option(metavar="REASON", help="Have the promote pipeline override the gate.")
    ] = None,
    reason: Reason = None,
    dry_run: Forecasting = False,
    data_rev: DataRev = None,
    images: ImagesOption = None,
    host: Host = None,
    namespace: NamespaceOption = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Upload a pipeline to Kubeflow and start a run. Its data is that of HEAD, unless --data-rev names another."""
    with command(as_json) as output:
        workspace = workspace_here()
        sets = _settings(sets, images, namespace)
        params = params_of(profile, sets)
        if (pipeline == Pipeline.PROMOTE) != (model is not None) or ((override or reason) and not model):
            raise InputError("--model, --override and --reason go with --pipeline promote, which needs a model.")
        if (promote or dry_run) and pipeline != Pipeline.RETRAIN:
            raise InputError("--promote and --dry-run go with --pipeline retrain.")
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.kfp.remote import Server
        from flexjudge.pipeline.parameters import Parameters
        from flexjudge.release.promotion import Promotion

        launch = Launch(workspace, on_cluster=True, data_rev=data_rev)
        if dry_run:
            show_dry_run(output, launch, params)
        parameters: Parameters
        if model:
            parameters = launch.promote(params, Promotion(model=model, override=override, reason=reason))
        elif pipeline == Pipeline.SWEEP:
            parameters = launch.sweep(*trials_of(over, profile, sets))
        elif pipeline == Pipeline.DPO:
            parameters = launch.preferences(params)
        else:
            parameters = launch.retrain(params, promote)
        server = Server(workspace, host, params.cluster)
        started = server.submit(pipeline.value, parameters.for_kfp(), promotes=promote or model is not None)
        if not wait:
            output.result(started, lambda: output.line(started.link))
        output.note(started.link)
        ended = server.wait(started)
        output.result(ended, lambda: output.line(f"{_in_words(ended)} {ended.link}"), ended.exit_code)


def schedule(
    cron: Annotated[str, Option(help="Five fields, as in crontab, or KFP's six with seconds first.")] = "0 2 * * 1",
    name: Annotated[
        str | None, Option(help="The recurring run to create or update.", show_default="the registry's name")
    ] = None,
    promote: Promote = False,
    data_rev: DataRev = None,
    images: ImagesOption = None,
    host: Host = None,
    namespace: NamespaceOption = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Create or update a recurring retraining. It does no GPU work while nothing has changed."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, _settings(sets, images, namespace))
        if len(fields := cron.split()) not in (5, 6):
            raise InputError(f"--cron has {len(fields)} fields. Give five, as in '0 2 * * 1'.")
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.kfp.remote import Server

        arguments = (
            Launch(workspace, on_cluster=True, data_rev=data_rev, recurring=True).retrain(params, promote).for_kfp()
        )
        # KFP reads the first field as seconds, so a crontab's weekly line would otherwise run every hour.
        expression = " ".join(["0"] * (6 - len(fields)) + fields)
        made = Server(workspace, host, params.cluster).schedule(
            name or params.registry.name, expression, arguments, promote
        )
        if not params.cluster.repository:
            output.note("Its data is fixed as it is now. Set cluster.repository to have each run look the revision up.")
        output.result(made, lambda: output.line(f"{made.state.capitalize()}: {made.link}"))


def doctor(
    data_rev: DataRev = None,
    images: ImagesOption = None,
    host: Host = None,
    namespace: NamespaceOption = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Check KFP, MLflow, the bucket, data, secrets, permissions, nodes and serving. Exits with 1 if any check fails."""
    with command(as_json) as output:
        params = params_of(profile, _settings(sets, images, namespace))
        from flexjudge.pipeline import doctor
        from flexjudge.pipeline.doctor.checks import Site

        findings = list(doctor.findings(Site(workspace_here(), params, data_rev or "HEAD", host)))

        def show() -> None:
            for finding in findings:
                output.line(
                    f"{'ok' if finding.ok else 'FAILED':<7}{finding.check}: {finding.detail}",
                    "" if finding.ok else "red",
                )
                if finding.mend:
                    output.line(f"       {finding.mend}")

        healthy = all(finding.ok for finding in findings)
        output.result({"ok": healthy, "checks": findings}, show, 0 if healthy else 1)


def checkout(
    repository: Annotated[str, Argument(help="The workspace's git URL. FLEXJUDGE_GIT_TOKEN is sent with it.")],
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    data_rev: Annotated[str, Option(metavar="REV", help="A branch, tag or commit.")] = "HEAD",
    as_json: Json = False,
) -> None:
    """Fetch a workspace and its versioned data, where there is no DVC. The Argo workflow starts with this."""
    with command(as_json) as output:
        from flexjudge.store.dvc import check_out

        commit = check_out(repository, data_rev, folder)
        output.result({"commit": commit}, lambda: output.line(f"{folder} has commit {commit[:12]} and its data."))


def _in_words(ended: "Started") -> str:
    if ended.decision:
        return f"The gate blocked {f'v{ended.version}' if ended.version else 'the candidate'} as {ended.decision}."
    registered = f"It registered v{ended.version}." if ended.version else None
    return " ".join(part for part in (f"The run ended as {ended.state}.", registered, ended.failure) if part)


def _settings(sets: list[str] | None, images: Path | None, namespace: str | None) -> list[str]:
    given = {"cluster.images": images and images.read_text(), "cluster.namespace": namespace}
    return [*(f"{key}={value}" for key, value in given.items() if value), *(sets or ())]
