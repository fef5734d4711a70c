"""What all commands share: help with plain words for values and an example at the end, and no option given twice."""

from collections import Counter
from typing import Any

from rich.markup import escape
from typer.core import TyperCommand

EXAMPLES = {
    "run": "run --set train.learning_rate=5e-5 --promote",
    "sweep": "sweep --over curate.rows=80,160,240",
    "init": "init my-judge",
    "submit": "submit --profile flex-vl-7b --images images.json --wait",
    "schedule": "schedule --profile flex-vl-7b --images images.json --cron '0 2 * * 1'",
    "runs": "runs --cluster --last 20",
    "doctor": "doctor --profile flex-vl-7b --images images.json",
    "disk": "disk --clean --free v3",
    "checkout": "checkout https://git.example/team/judge.git work --data-rev main",
    "distill": "distill --pilot 200 --set distill.prompts.source=data/train/pairs.csv",
    "curate": "curate --traces traces.jsonl --out rows.jsonl",
    "train": "train --rows rows.jsonl --out checkpoint",
    "register": "register --out build/version.json",
    "evaluate": "evaluate @champion --suite imagefolder:photos --out new.jsonl",
    "score": "score new.jsonl",
    "gate": "gate --candidate new.jsonl --reference old.jsonl --out gate",
    "compare": "compare new=new.jsonl old=old.jsonl",
    "suites": "suites --json",
    "fetch": "fetch vl-rewardbench --dvc",
    "import": "import http://localhost:8000/v1 --set prompt.template=prompt.txt --set prompt.verdicts=brackets",
    "calibrate": "calibrate v2 --suite sample.jsonl --max-error 0.05",
    "cascade": "cascade v2 --fallback v1 --pool traffic.jsonl --max-loss 0.03",
    "promote": "promote v2 --reason 'Retrained on new tickets'",
    "rollback": "rollback --reason 'Too slow'",
    "amend": "amend --reason 'Ticket 41 had the wrong label'",
    "approve": "approve v2",
    "sign": "sign --reason 'Rotated the key'",
    "models": "models --rebuild",
    "audit": "audit v2 --against v1",
    "report": "report v2 --out v2.html",
    "erase": "erase ticket-4711 --reason 'Deletion request 2027-003'",
    "serve": "serve @champion --port 8000",
    "traffic": "traffic --out data/train/traffic.jsonl --pool data/suites/pool.jsonl",
    "monitor": "monitor --labels labels.csv --out to-label.jsonl",
    "judge": "judge -q 'What is this?' -r 'A cat.' -r 'A dog.' --image photo.jpg",
    "winrate": "winrate old.jsonl new.jsonl --judge @champion --labels labels.csv --at-least 0.5",
    "best-of": "best-of candidates.jsonl --judge @champion",
    "dpo": "dpo --profile my-generator.yaml",
    "label": "label pairs.jsonl --out labels.csv --as me --limit 200",
    "mine": "mine new.jsonl old.jsonl",
    "draft": "draft answers.jsonl --judge @champion --sheet review.csv",
    "review": "review review.csv --out data/suites/hard.jsonl",
}


def example_of(command: str) -> str:
    return f"Example: flexjudge {escape(EXAMPLES[command])}"


class PlainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option, and drop the others unseen."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for param, count in Counter(given).items():
            if count > 1 and not (param.multiple or param.is_flag):
                ctx.fail(f"{param.opts[0]} takes one value, and was given {count} times. Give it once.")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Typer would show each option's Python type, such as `<list[str]>`, and `<bool>` for a flag."""
        params: list[Any] = self.get_params(ctx)
        for param in params:
            if param.param_type_name == "argument" or param.metavar is None:
                word = "" if getattr(param, "is_flag", False) else word_for(str(param.display_type_rich(ctx)))
                vars(param)["display_type_rich"] = lambda ctx, word=word: word
        super().format_help(ctx, formatter)


def word_for(python_type: str) -> str:
    if "|" in python_type:
        return python_type.strip("<>")
    words = {"path": "PATH", "file": "PATH", "int": "N", "float": "NUMBER"}
    return next((word for kind, word in words.items() if kind in python_type.lower()), "TEXT")
