"""Commands that put a judge to work."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.evaluate import chosen_suites
from flexjudge.cli.item_options import (
    AllowOutside,
    Ignored,
    ReferenceOption,
    Renamed,
    Rubric,
    Show,
    end_with_prompts,
    file_options,
)
from flexjudge.cli.options import (
    AllowUrls,
    DataRev,
    Json,
    ModelArgument,
    Profile,
    Resume,
    SetsOption,
    Votes,
    params_of,
    workspace_here,
)
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.judge.judging import Result
    from flexjudge.models.backend import Model
    from flexjudge.models.session import Session
    from flexjudge.params.judge import JudgeSettings
    from flexjudge.uses.best_of.study import BestOf

NO_VERDICT = 4
"""The exit code, as for a gate that cannot decide."""

_BEST_OF_BATCH = 32

FilesOption = Annotated[list[Path] | None, Option(help="May be given several times.")]


class MethodChoice(StrEnum):
    KNOCKOUT = "knockout"
    POINTWISE = "pointwise"


def judge(
    model: ModelArgument = "@champion",
    question: Annotated[str | None, Option("--question", "-q", help="What the responses answer.")] = None,
    responses: Annotated[
        list[str] | None, Option("--response", "-r", help="One is scored, two are compared, more are ranked.")
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Shown before the question. May be given several times.")
    ] = None,
    image: FilesOption = None,
    video: FilesOption = None,
    audio: FilesOption = None,
    smiles: Annotated[str | None, Option(help="A molecule.")] = None,
    rubric: Rubric = None,
    reference: ReferenceOption = None,
    file: Annotated[Path | None, Option(help="A file of items, which need no labels.")] = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    count: Show = None,
    out: Annotated[Path | None, Option(help="Write the results as JSON Lines.")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from an interrupted run with this --out, if its model is the same.")
    ] = False,
    scale: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="For a score.")] = (1, 10),
    votes: Votes = 1,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Compare, score or rank responses, with the prompt and settings stored in the checkpoint.

    Exits with 4 when no reply is readable.
    """
    with command(as_json) as output:
        workspace = workspace_here()
        if any((question, context, responses, image, video, audio, smiles)) if file else question is None:
            raise InputError("Give either --question with its responses and media, or --file.")
        from flexjudge.models.engines import runnable
        from flexjudge.records.unread import Unread
        from flexjudge.release.opening import load_judge
        from flexjudge.uses import judging as stage
        from flexjudge.uses.unfinished import Unfinished

        if resume and not out:
            raise InputError("--resume goes on from what lies beside --out. Give the --out of the unfinished run.")
        unfinished = Unfinished(out, resume, file, model) if out and not count else None
        asked = {
            "question": question,
            "context": context,
            "image": image,
            "video": video,
            "audio": audio,
            "smiles": smiles,
        }
        options = file_options(renamed, ignored, allow_outside, allow_urls)
        items = stage.items_in(workspace, file, options) if file else stage.item_of(asked, responses or [])
        found, params = load_judge(workspace, model, profile, sets or ())
        params = params.model_copy(update={"judge": runnable(found, params.settings).judge})
        guided = [item.guided(rubric, reference) for item in items]
        if count:
            end_with_prompts(output, stage.first_prompts(params.settings, guided, count, scale))
        results = stage.judge_items(found, params, guided, votes, scale, unfinished)
        unread = Unread.among(results)
        if explanation := unread.explanation():
            output.note(f"The judge gave no readable verdict. {explanation}" if unread.is_total else explanation)
        exit_code = NO_VERDICT if unread.is_total else 0
        undecided = sum(result.unreadable == result.replies for result in results)
        counts = {"count": len(results), "unreadable": undecided, "unread": unread}
        if file and undecided:
            output.note(f"{undecided:,} of {len(results):,} rows are unreadable, and have no verdict.")
        if out:
            wrote = f"Wrote {len(results):,} results to {out}"
            output.result({"results": out, **counts}, lambda: output.line(wrote), exit_code)
        shown = {"results": results, **counts} if file else results[0]
        output.result(shown, lambda: _show_results(output, results, with_ids=bool(file)), exit_code)


def _show_results(output: Output, results: "list[Result]", with_ids: bool) -> None:
    for result in results:
        fields = dict(result)
        if not with_ids:
            del fields["id"]
        if result.judged_by == "judge":
            del fields["judged_by"]
        for name in ("cut_off", "ties", "confidence", "abstained", "cause"):
            if not fields.get(name):
                fields.pop(name, None)
        if result.margin is None:
            del fields["margin"]
        fields |= fields.pop("failures")
        output.out.print(
            table(["", ""], ((name, "none" if value is None else value) for name, value in fields.items()))
        )


def best_of(
    source: Annotated[str, Argument(help="A file of questions with `responses`, or any suite of pairs with --policy.")],
    judges: Annotated[list[str] | None, Option("--judge", help="May be given several times.")] = None,
    method: Annotated[
        MethodChoice, Option(help="Compare candidates in turn, or score each alone.")
    ] = MethodChoice.KNOCKOUT,
    policy: Annotated[str | None, Option(help="The generator: a model to sample the candidates from.")] = None,
    count: Annotated[int, Option("-n", min=2, help="How many to sample.")] = 4,
    temperature: Annotated[float, Option(min=0, max=2, help="For sampling.")] = 1.0,
    max_new_tokens: Annotated[int, Option(min=1, help="For sampling.")] = 512,
    folder: Annotated[str | None, Option("--from", help="The folder of a public data set's own files.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only this many questions, from the top.")] = None,
    rubric: Rubric = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    suite: Annotated[
        str | None, Option(help="Also correlate the judges' accuracy on this suite with their gain.")
    ] = None,
    votes: Votes = 1,
    out: Annotated[Path, Option(help="A folder for the choices and the plot.")] = Path("build/best-of"),
    resume: Resume = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Choose the best of N candidates. With an answer key, plot accuracy against N."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.judge.resuming import resuming
        from flexjudge.params.judge import PromptParams
        from flexjudge.params.load import load_around_a_judge
        from flexjudge.params.sources import Source
        from flexjudge.records.files import check_output
        from flexjudge.release.opening import load_judge
        from flexjudge.uses.best_of import study as stage

        check_output(out / "chosen.jsonl", source)
        loaded = [load_judge(workspace, name, profile, sets or ()) for name in judges or ()]
        benchmark = chosen_suites(load_around_a_judge(profile, sets or ()).evaluate, [suite]) if suite else None
        options = dict(file_options(renamed, ignored, allow_outside, allow_urls))
        questions = Source(source=source, folder=folder, limit=limit, rubric=rubric, **options)
        work = ["best-of", source]
        # Each endpoint's replies are kept until all the work is done, since any later step may fail.
        with ExitStack() as sessions:

            def session_of(model: "Model", settings: "JudgeSettings") -> "Session":
                return sessions.enter_context(resuming(workspace, model, settings, _BEST_OF_BATCH, work, resume))

            sampler = None
            if policy:
                model, params = load_judge(workspace, policy, profile, sets or ())
                settings = params.settings.changed(
                    temperature=temperature, max_new_tokens=max_new_tokens, start="", waits=0
                )
                sampler = session_of(model, settings.model_copy(update={"prompt": PromptParams()}))
            contests = stage.contests_of(workspace, questions, sampler, count)
            choosers = [session_of(model, params.settings) for model, params in loaded]
            result = stage.best_of(workspace, contests, choosers, method.value, votes, benchmark, out)
        output.result(result, lambda: _show_best_of(output, result, out))


def _show_best_of(output: Output, result: "BestOf", out: Path) -> None:
    from flexjudge.records.decision import change, figure

    rows = []
    for name, curve in result.curves.items():
        gain = ["{} ({} to {})".format(*(change(value, "accuracy") for _, value in curve.gain))] if curve.gain else []
        rows.append([name, *(f"{value:.2%}" for value in curve.accuracy), figure(curve.benchmark, "accuracy"), *gain])
    if rows:
        sizes = [f"N={n + 1}" for n in range(len(result.curves["random choice"].accuracy))]
        output.out.print(table(["", *sizes, "benchmark", "gain, with 95% interval"], rows, numbers_from=1))
    if result.correlation is not None:
        output.line(f"Correlation of benchmark accuracy with the gain: {result.correlation:.3f}")
    for judge, unread in result.unread.items():
        if explanation := unread.explanation():
            output.line(f"{judge}: {explanation}")
        if undecided := result.undecided[judge]:
            output.line(f"{undecided:,} of its {result.questions:,} choices lack a verdict, and are marked so.")
    output.line(f"Wrote {out}")


def dpo(profile: Profile = None, sets: SetsOption = None, data_rev: DataRev = None, as_json: Json = False) -> None:
    """Run the pipeline that turns a judge's preferences into a tuned, registered generator."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.follow import run_here
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.plan import check_this_machine_for_dpo
        from flexjudge.stages.preferences import PolicyVersion

        parameters = Launch(workspace, data_rev=data_rev).preferences(params)
        assert params.preferences
        check_this_machine_for_dpo(workspace, params.preferences)
        results = run_here(workspace, output, "dpo", parameters, ("prefer", "tune", "register"))
        made = PolicyVersion.model_validate_json(results["register"])
        output.result(
            made, lambda: output.line(f"Next: flexjudge audit v{made.version} --set registry.name={made.name}")
        )
