"""Commands that reach a Kubeflow Pipelines server."""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.options import (
    DataRev,
    Forecasting,
    Json,
    Profile,
    Promote,
    Reason,
    SetsOption,
    Sweeping,
    params_of,
    repeated_flags,
    workspace_here,
)
from flexjudge.cli.output import Output, command, table
from flexjudge.cli.retrain import show_dry_run
from flexjudge.errors import FlexjudgeError, InputError

if TYPE_CHECKING:
    from flexjudge.pipeline.blocks import GateBlock
    from flexjudge.pipeline.kfp.remote import Started
    from flexjudge.pipeline.runs import ListedRun
    from flexjudge.records.advice import NextStep
    from flexjudge.store.workspace import Workspace

Host = Annotated[
    str | None, Option(help="KFP's URL. By default KF_PIPELINES_ENDPOINT, else found through the kubeconfig.")
]
NamespaceOption = Annotated[str | None, Option(help="Sets cluster.namespace.")]
ImagesOption = Annotated[Path | None, Option(exists=True, dir_okay=False, help="The digests that `make images` wrote.")]


class Pipeline(StrEnum):
    RETRAIN = "retrain"
    SWEEP = "sweep"
    DPO = "dpo"
    PROMOTE = "promote"


def submit(
    pipeline: Annotated[Pipeline, Option(help="What to run.")] = Pipeline.RETRAIN,
    wait: Annotated[
        bool, Option("--wait", help="Follow the run, explain a block, and exit with the gate's code.")
    ] = False,
    promote: Promote = False,
    over: Sweeping = None,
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
        settings = _settings(sets, images, namespace)
        params = params_of(profile, settings)
        if (pipeline == Pipeline.PROMOTE) != (model is not None) or ((override or reason) and not model):
            raise InputError("--model, --override and --reason go with --pipeline promote, which needs a model.")
        if (promote or dry_run) and pipeline != Pipeline.RETRAIN:
            raise InputError("--promote and --dry-run go with --pipeline retrain.")
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.kfp.remote import Server
        from flexjudge.pipeline.parameters import Parameters
        from flexjudge.pipeline.trials import trials_of
        from flexjudge.release.promotion import Promotion

        launch = Launch(workspace, on_cluster=True, data_rev=data_rev)
        if dry_run:
            show_dry_run(output, launch, params)
        parameters: Parameters
        if model:
            parameters = launch.promote(params, Promotion(model=model, override=override, reason=reason))
        elif pipeline == Pipeline.SWEEP:
            trials = trials_of(launch, over, profile, settings)
            parameters = launch.sweep(trials.key, trials.by_value)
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
        block = _block_of(output, workspace, params.registry.name, ended)

        def show() -> None:
            from flexjudge.cli.views import show_decision

            if block:
                show_decision(output, block.decision)
                output.line(f"\nReport: {block.report}")
            output.line(f"{_in_words(ended)} {ended.link}")
            # A sweep's advice is for its winner, whose value these options lack.
            if block and block.next_step and pipeline == Pipeline.RETRAIN:
                given = {"--images": images, "--host": host, "--namespace": namespace, "--data-rev": data_rev}
                again = [word for option, value in given.items() if value for word in (option, str(value))]
                again += ["--promote"] * promote
                output.line(f"Next: {_next_command(block.next_step, profile, sets, again)}", "bold")

        output.result(ended.model_dump() | {"block": block}, show, ended.exit_code)


def runs(
    last: Annotated[int, Option(min=0, help="How many runs that have ended to list.")] = 10,
    cluster: Annotated[
        bool, Option("--cluster", help="Also ask KFP. --host, --namespace and KF_PIPELINES_ENDPOINT imply it.")
    ] = False,
    host: Host = None,
    namespace: NamespaceOption = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """List the runs under way and the last ones, with their outcome and their log."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, _settings(sets, None, namespace))
        from flexjudge.pipeline.runs import in_order, local_runs

        found, failure = local_runs(workspace, last), None
        if cluster or host or namespace or os.environ.get("KF_PIPELINES_ENDPOINT"):
            from flexjudge.pipeline.kfp.remote import Server

            try:
                found += Server(workspace, host, params.cluster).runs(last)
            except FlexjudgeError as error:
                failure = error
                output.note(f"error: {error}", "red")
        else:
            output.note("These are this machine's runs. --cluster adds those on Kubeflow.", "dim")
        listed = in_order(found, last)
        result = {"runs": listed} | ({"error": str(failure)} if failure else {})
        code = failure.exit_code if failure else 0
        output.result(result, lambda: _show_runs(output, listed, params.cluster.namespace), code)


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
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="How long the GPU pods have to start and check themselves.")
    ] = 1800,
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

        findings = list(doctor.findings(Site(workspace_here(), params, data_rev or "HEAD", host, timeout)))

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
        from flexjudge.release.followers.mlflow.tracking import require_supported
        from flexjudge.store.dvc import check_out

        require_supported(workspace_here().mlflow_uri)
        commit = check_out(repository, data_rev, folder)
        output.result({"commit": commit}, lambda: output.line(f"{folder} has commit {commit[:12]} and its data."))


def _block_of(output: Output, workspace: "Workspace", name: str, ended: "Started") -> "GateBlock | None":
    """A machine that cannot read the registry still exits with the gate's code."""
    if not ended.decision:
        return None
    from flexjudge.pipeline.blocks import block_of
    from flexjudge.registry.versions import Registry

    cause = "This machine's store has no record of the run. Set FLEXJUDGE_STORE to what the pods use."
    if ended.version:
        try:
            return block_of(Registry(workspace, name), ended.version)
        except (FlexjudgeError, OSError) as error:
            cause = str(error)
    output.note(f"The decision could not be read, but the gate's task has the report. {cause}", "yellow")
    return None


def _next_command(step: "NextStep", profile: str | None, sets: list[str] | None, again: list[str]) -> str:
    """Where the advice is to retrain, that too happens on the cluster, with the options in `again`."""
    from flexjudge.cli.views import next_command

    line = next_command(step, repeated_flags(profile, sets), sets or ())
    if step.words != ["run"]:
        return line
    return shlex.join(["flexjudge", "submit", "--wait", *again]) + line.removeprefix("flexjudge run")


def _show_runs(output: Output, listed: "list[ListedRun]", namespace: str) -> None:
    if not listed:
        output.line("No runs to list.")
        return
    rows = [
        [
            f"{run.started:%Y-%m-%d %H:%M} UTC",
            run.name,
            f"{run.outcome}, {run.decision}" if run.decision else run.outcome,
            f"v{run.version}" if run.version else "",
            run.log,
        ]
        for run in listed
    ]
    output.out.print(table(["started", "run", "outcome", "version", "log"], rows))
    for run in listed:
        if run.detail:
            output.line(f"{run.id}: {run.detail}")
    if run_id := next((run.id for run in listed if run.where == "cluster"), None):
        selector = f"-l pipeline/runid={run_id},app.kubernetes.io/name=flexjudge-task"
        output.line(f"While its pods remain: kubectl -n {namespace} logs {selector} -c main --tail=-1", "dim")


def _in_words(ended: "Started") -> str:
    if ended.wants_labels:
        return f"v{ended.version} waits for labels. Next: flexjudge label v{ended.version} --as NAME"
    if ended.decision:
        return f"The gate blocked {f'v{ended.version}' if ended.version else 'the candidate'} as {ended.decision}."
    registered = f"It registered v{ended.version}." if ended.version else None
    return " ".join(part for part in (f"The run ended as {ended.state}.", registered, ended.failure) if part)


def _settings(sets: list[str] | None, images: Path | None, namespace: str | None) -> list[str]:
    given = {"cluster.images": images and images.read_text(), "cluster.namespace": namespace}
    return [*(f"{key}={value}" for key, value in given.items() if value), *(sets or ())]
