from kfp.dsl import HTML, Artifact, Input, Markdown, Metrics, Output

from components import stage


@stage
def gate(
    evidence: Input[Artifact],
    decision: Output[Artifact],
    report: Output[HTML],
    summary: Output[Markdown],
    metrics: Output[Metrics],
) -> None:
    """Decide, and write the report."""
    from pathlib import Path

    from flexjudge import progress
    from flexjudge.pipeline.task import task
    from flexjudge.records.decision import REPORT_FILE, SUMMARY_FILE
    from flexjudge.stages import gate

    with task("gate"):
        made = gate.gate(Path(evidence.path), Path(decision.path))
        Path(report.path).write_bytes(Path(decision.path, REPORT_FILE).read_bytes())
        Path(summary.path).write_bytes(Path(decision.path, SUMMARY_FILE).read_bytes())
        metrics.metadata.update(made.metrics)
        progress.note(made.decision)
