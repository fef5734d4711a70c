"""Commands that measure judges."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from flexjudge import progress
from flexjudge.cli.item_options import (
    AllowOutside,
    Ignored,
    LabelMeanings,
    ReferenceOption,
    Renamed,
    Rubric,
    Show,
    end_with_prompts,
    file_options,
)
from flexjudge.cli.options import (
    AllowUrls,
    Json,
    ModelArgument,
    Profile,
    Resume,
    SetsOption,
    Votes,
    workspace_here,
)
from flexjudge.cli.output import command, table
from flexjudge.cli.stages import CHECKPOINT, evaluate_for_gate
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.params.profile import EvaluateParams

SuitesOption = Annotated[
    list[str] | None,
    Option("--suite", help="A name from `flexjudge suites` or the profile, a file, or imagefolder:PATH."),
]


def evaluate(
    model: ModelArgument = str(CHECKPOINT),
    names: SuitesOption = None,
    folder: Annotated[
        str | None, Option("--from", help="The folder of the suite's own files, instead of the hub.")
    ] = None,
    revision: Annotated[
        str | None,
        Option(
            help="For an endpoint, your own name for the model behind it, under which its replies are kept. "
            "Otherwise the hub revision of the suite or, where no suite is from the hub, of the model."
        ),
    ] = None,
    suite_revision: Annotated[
        str | None, Option(help="The suite's hub revision. With it, --revision is always the model's.")
    ] = None,
    task: Annotated[str | None, Option(help="pair, pointwise, four-way, score or ranking.")] = None,
    scale: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="For scores.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only this many items, from the top.")] = None,
    rubric: Rubric = None,
    reference: ReferenceOption = None,
    votes: Votes = 1,
    tricks: Annotated[
        bool, Option("--tricks", help="Also judge each pair under each kind of trick, and show what they cost.")
    ] = False,
    skip_bad_media: Annotated[
        bool, Option("--skip-bad-media", help="Leave out items whose media is missing or corrupt.")
    ] = False,
    renamed: Renamed = None,
    ignored: Ignored = None,
    meanings: LabelMeanings = None,
    shown: Show = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    resume: Resume = False,
    out: Annotated[Path | None, Option(help="The judgments file, or with --for-gate a folder.")] = None,
    for_gate: Annotated[
        bool, Option("--for-gate", help="Also judge the base and the releases, as the policy asks.")
    ] = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Measure a judge on the named suites, or on the profile's."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.cli.score_views import show_scores, show_trick_costs
        from flexjudge.params.load import load_around_a_judge, load_policy
        from flexjudge.release.opening import load_judge
        from flexjudge.workspace.tracked import require_tracked

        if tricks and for_gate:
            raise InputError("With --for-gate the policy says which tricks are tried. Leave --tricks out.")
        switches = {"evaluate.skip_bad_media": skip_bad_media, "evaluate.resume": resume}
        overrides = [*(sets or ()), *(f"{key}=true" for key, on in switches.items() if on)]
        exam = load_around_a_judge(profile, overrides).evaluate
        if revision and not suite_revision and _is_for_a_suite(model, names, exam):
            revision, suite_revision = None, revision
        judge, params = load_judge(workspace, model, profile, overrides, revision)
        options = {"folder": folder, "revision": suite_revision, "task": task, "scale": scale, "limit": limit}
        options |= {"rubric": rubric, "reference": reference}
        options |= file_options(renamed, ignored, allow_outside, allow_urls, meanings).model_dump(exclude_defaults=True)
        params = params.model_copy(update={"evaluate": chosen_suites(params.evaluate, names, for_gate, **options)})
        require_tracked([params.gate.policy, *(source.location for source in params.evaluate.sources.values())])
        require_tracked(pool.labels for pool in params.evaluate.pools.values())
        if shown:
            from flexjudge.evaluation.standalone import first_prompts

            end_with_prompts(output, list(first_prompts(workspace, params.settings, params.evaluate, shown)))
        with workspace.lock():
            if for_gate:
                evaluate_for_gate(workspace, output, judge, params, out)
            from flexjudge.evaluation.standalone import measure_judge, tricks_of
            from flexjudge.scoring.summary import score_file

            out = out or Path(
                "build/judgments", f"{_slug(judge.name)}.{_slug('-'.join(params.evaluate.sources))}.jsonl"
            )
            trick_policy = load_policy(params.gate.policy).tricks if tricks else None
            run = measure_judge(workspace, judge, out, params.settings, params.evaluate, votes, trick_policy)
        written = f"{out} and {tricks_of(out)}" if tricks else out
        output.note(f"Wrote {written}, from {run.model_calls:,} new model calls")
        scores = score_file(out)

        def show() -> None:
            show_scores(output, scores)
            show_trick_costs(output, run.tricks)

        output.result({"suites": scores, "judgments": out, "run": run}, show)


def _is_for_a_suite(model: str, names: list[str] | None, params: "EvaluateParams") -> bool:
    """What a lone --revision pins."""
    from flexjudge.params import references
    from flexjudge.sources.load import benchmark_of

    if not any(benchmark_of(source) for source in chosen_suites(params, names).sources.values()):
        return False
    if is_endpoint := isinstance(references.parse(model), references.Endpoint):
        progress.note("--revision names the model behind the endpoint. To pin the suite, give --suite-revision.")
    return not is_endpoint


def score(
    judgments: Annotated[Path, Argument(help="A judgments file from any harness.")],
    renamed: Renamed = None,
    meanings: LabelMeanings = None,
    as_json: Json = False,
) -> None:
    """Score a judgments file, or another harness's log. --json has every figure."""
    with command(as_json) as output:
        from flexjudge.cli.score_views import show_scores
        from flexjudge.scoring.summary import score_file

        scores = score_file(judgments, file_options(renamed, meanings=meanings).as_columns())
        output.result({"suites": scores}, lambda: show_scores(output, scores))


def compare(
    files: Annotated[list[str], Argument(metavar="[NAME=]FILE...", help="A judgments file for each judge.")],
    out: Annotated[Path, Option(help="The page with the plots.")] = Path("build/compare.html"),
    meanings: LabelMeanings = None,
    as_json: Json = False,
) -> None:
    """Put several judges in one table and plot, beside published figures."""
    with command(as_json) as output:
        from flexjudge.cli.score_views import show_standings
        from flexjudge.evaluation.comparison import standings
        from flexjudge.evaluation.standalone import write_comparison
        from flexjudge.scoring.summary import score_file

        judges: dict[str, dict[str, Any]] = {}
        columns = file_options(None, meanings=meanings).as_columns()
        for word in files:
            name, _, path = word.partition("=") if "=" in word and not Path(word).exists() else (word, "", word)
            judges.setdefault(name, {}).update(score_file(Path(path), columns))
        found = standings(judges)
        write_comparison(out, found)
        output.note(f"Wrote {out}")
        output.result({"standings": found}, lambda: show_standings(output, found))


def suites(as_json: Json = False) -> None:
    """List the public data sets that flexjudge reads."""
    with command(as_json) as output:
        from flexjudge.sources.catalog import catalog

        rows = [
            {
                "name": found.name,
                "use": found.use,
                "modality": found.modality,
                "licence": found.licence,
                "get": found.how_to_get,
            }
            for found in catalog().values()
        ]
        output.result({"suites": rows}, lambda: output.out.print(table(list(rows[0]), (row.values() for row in rows))))


def fetch(
    name: Annotated[str, Argument(help="A name from `flexjudge suites`.")],
    revision: Annotated[str | None, Option(help="A hub branch, tag or commit.")] = None,
    out: Annotated[
        Path | None, Option(help="The folder to copy it to.", show_default="data/suites/NAME or data/train/NAME")
    ] = None,
    with_dvc: Annotated[bool, Option("--dvc", help="Add it to dvc.yaml as a stage, pinned to its commit.")] = False,
    as_json: Json = False,
) -> None:
    """Copy a public data set from the hub into the workspace."""
    with command(as_json) as output:
        from flexjudge.workspace import fetch as stage

        folder, commit = stage.fetch(name, revision, out, with_dvc)
        output.result({"folder": folder, "revision": commit}, lambda: output.line(f"{folder} has {name} at {commit}."))


def chosen_suites(
    params: "EvaluateParams", names: list[str] | None, for_gate: bool = False, **options: Any
) -> "EvaluateParams":
    """The profile's suites or those named, with the options that were given applied to each.

    Only the gate can use a pool, and it takes each as the profile has it.
    """
    from flexjudge.params.profile import EvaluateParams
    from flexjudge.records.base import validated

    known, given = params.model_dump(), {key: value for key, value in options.items() if value is not None}
    chosen: dict[str, dict[str, Any]] = {"suites": {}, "probes": {}}
    for name in names or [*params.suites, *params.probes]:
        if name in params.pools:
            raise InputError(f"{name} is a pool, which shows no accuracy. Only the gate uses it, so name a suite.")
        kind = "probes" if name in params.probes else "suites"
        title = name if name in params.sources else _title(name)
        if title in chosen[kind]:
            raise InputError(f"Two of the suites would both be called {title}. Rename a file.")
        allowed = {key: value for key, value in given.items() if kind == "suites" or key not in ("task", "scale")}
        chosen[kind][title] = known[kind].get(name, {"source": name}) | allowed
    return validated(EvaluateParams, known | chosen | ({} if for_gate else {"pools": {}}), "--suite")


def _title(source: str) -> str:
    """What a suite is called when only its source is given."""
    from flexjudge.params.sources import GENERATED, IMAGE_FOLDER

    path = Path(source.removeprefix(GENERATED).removeprefix(IMAGE_FOLDER).removesuffix(".gz"))
    return _slug(path.stem.lower())


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-_")[:60] or "suite"
