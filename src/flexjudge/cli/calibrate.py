"""Commands that give a judge's verdicts a known error rate."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Option

from flexjudge.cli.item_options import AllowOutside, Ignored, LabelMeanings, Renamed, Rubric, file_options
from flexjudge.cli.options import AllowUrls, Json, ModelArgument, Profile, SetsOption, repeated_flags, workspace_here
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.evaluation.calibration import ThresholdReport
    from flexjudge.release.recording import Registration

OnlyMeasuring = Annotated[bool, Option("--dry-run", help="Only measure, with any model, and register nothing.")]
Limit = Annotated[int | None, Option(min=1, help="Only this many items, from the top.")]
Revision = Annotated[str | None, Option(help="A hub revision, or your own name for the model behind an endpoint.")]
PageOption = Annotated[Path, Option(help="The page with the plot.")]


def calibrate(
    model: ModelArgument,
    suite: Annotated[
        str, Option(metavar="FILE", help="A random sample of traffic with labels: pairs, or pass and fail.")
    ],
    max_error: Annotated[
        float | None, Option(help="Abstain so that at most this share of the verdicts is wrong, such as 0.05.")
    ] = None,
    dry_run: OnlyMeasuring = False,
    revision: Revision = None,
    limit: Limit = None,
    rubric: Rubric = None,
    renamed: Renamed = None,
    meanings: LabelMeanings = None,
    ignored: Ignored = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    out: PageOption = Path("build/calibration.html"),
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Make a version that gives a confidence, and with --max-error abstains.

    Exits with 4 where no threshold can keep the promise, and otherwise with the gate's code.
    """
    with command(as_json) as output:
        workspace = workspace_here()
        _require_share("--max-error", max_error)
        from flexjudge.params.calibration import CalibrationParams
        from flexjudge.records.base import validated
        from flexjudge.release.calibrating import NamedJudge, calibrate_judge

        options = dict(file_options(renamed, ignored, allow_outside, allow_urls, meanings))
        options |= {"source": suite, "limit": limit, "rubric": rubric, "max_error": max_error}
        asked, named = (
            validated(CalibrationParams, options, "--suite"),
            NamedJudge(model, revision, profile, sets or ()),
        )
        with workspace.lock():
            _end(output, lambda: calibrate_judge(workspace, named, asked, dry_run), _promise, out, profile, sets)


def cascade(
    model: ModelArgument,
    fallback: Annotated[
        str, Option(metavar="MODEL", help="Who gets the unsure items: a version, or an endpoint's URL.")
    ],
    pool: Annotated[str, Option(metavar="FILE", help="A random sample of traffic: pairs, which need no labels.")],
    max_loss: Annotated[
        float, Option(help="The share of all pairs that may be kept although the fallback disagrees, such as 0.03.")
    ],
    dry_run: OnlyMeasuring = False,
    revision: Revision = None,
    fallback_revision: Annotated[str | None, Option(help="The same for the fallback.")] = None,
    limit: Limit = None,
    rubric: Rubric = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    out: PageOption = Path("build/cascade.html"),
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Make a version that hands its unsure items to a fallback.

    Exits with 4 where no threshold can keep the promise, and otherwise with the gate's code.
    """
    with command(as_json) as output:
        workspace = workspace_here()
        _require_share("--max-loss", max_loss)
        from flexjudge.params.sources import Source
        from flexjudge.records.base import validated
        from flexjudge.release.calibrating import NamedJudge, cascade_judge

        options = dict(file_options(renamed, ignored, allow_outside, allow_urls))
        source = validated(Source, options | {"source": pool, "limit": limit, "rubric": rubric}, "--pool")
        small = NamedJudge(model, revision, profile, sets or ())
        large = NamedJudge(fallback, fallback_revision, profile, sets or ())

        def work() -> "tuple[ThresholdReport, Registration | None]":
            return cascade_judge(workspace, small, large, source, max_loss, dry_run)

        with workspace.lock():
            _end(output, work, _saving, out, profile, sets)


def _require_share(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"{option} {value:g} is not between 0 and 1. For 5%, write 0.05.")


def _end(
    output: Output,
    work: "Callable[[], tuple[ThresholdReport, Registration | None]]",
    in_words: "Callable[[ThresholdReport], str]",
    out: Path,
    profile: str | None,
    sets: list[str] | None,
) -> NoReturn:
    from flexjudge.cli.views import show_registration
    from flexjudge.evaluation.calibration import NoPromiseError
    from flexjudge.evaluation.calibration_page import write_finding
    from flexjudge.records.files import check_output

    check_output(out, suffix=".html")
    try:
        finding, made = work()
        summary, exit_code = in_words(finding), made.decision.exit_code if made else 0
    except NoPromiseError as error:
        finding, made, summary, exit_code = error.finding, None, str(error), error.exit_code
    write_finding(out, summary, finding)

    def show() -> None:
        if finding.threshold is not None:
            _show_slices(output, finding)
        output.line(summary, "bold")
        output.line(f"Plot: {out}")
        if made:
            output.line()
            show_registration(output, made, repeated_flags(profile, sets), sets or ())

    registration: dict[str, Any] = dict(made) if made else {"version": None}
    output.result({**dict(finding), "summary": summary, "plot": out, **registration}, show, exit_code)


def _show_slices(output: Output, finding: "ThresholdReport") -> None:
    from flexjudge.records.decision import figure

    parts: list[tuple[str, Any]] = [*((part.slice, part) for part in finding.slices), ("all", finding)]
    rows = [[name, f"{part.items:,}", f"{part.kept:.1%}", figure(part.error_rate, "accuracy")] for name, part in parts]
    output.out.print(table(["slice", "items", "kept", "error"], rows, numbers_from=1))
    output.line()


def _promise(finding: "ThresholdReport") -> str:
    from flexjudge.scoring.thresholds import CERTAINTY

    if finding.limit is None:
        lowest = finding.smallest_limit
        offer = f" With --max-error, the smallest rate that is possible is {lowest:.1%}." if lowest else ""
        return f"Each verdict gets a confidence, and none is held back.{offer}"
    return (
        f"It abstains below a margin of {finding.threshold:g}, and keeps {finding.kept:.1%} of the items. "
        f"At most {finding.limit:.1%} of those are wrong, with {CERTAINTY:.0%} certainty."
    )


def _saving(finding: "ThresholdReport") -> str:
    from flexjudge.scoring.thresholds import CERTAINTY

    tokens = finding.fallback_tokens
    saved = f" That saves about {1000 * finding.kept * tokens:,.0f} hosted tokens on 1,000 pairs." if tokens else ""
    return (
        f"It hands over below a margin of {finding.threshold:g}, and keeps {finding.kept:.1%} of the pairs.{saved} "
        f"The fallback would contradict it on at most {finding.limit:.1%} of all, with {CERTAINTY:.0%} certainty."
    )
