import re
import shutil
import sys
from pathlib import Path

from tests.support.commands import ROOT, shell, write_lines
from tests.support.judgments import failures, judged


def test_the_one_file_and_one_line_that_the_manual_shows_add_a_check():
    code, _ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    checks = shutil.copytree(ROOT / "src/flexjudge", Path("copy/flexjudge")) / "gate/checks"
    (checks / "both_orders.py").write_text(code)
    listed = checks / "__init__.py"
    listed.write_text(listed.read_text().replace("_NAMES = (\n", '_NAMES = (\n    "both_orders",\n'))
    files = [f"--{side}={write_lines(f'{side}.jsonl', judged(orders=['ab']))}" for side in ("candidate", "reference")]
    decision = shell(
        sys.executable, "-m", "flexjudge", "gate", *files, "--json", code=4, env={"PYTHONPATH": "copy"}
    ).json
    assert list(failures(decision)) == ["s both orders"] and decision["rules"]["both_orders"] == 1
