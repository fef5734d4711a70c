"""What a training leaves on the disk, and what it says when one of its processes fails."""

import os
from pathlib import Path

import pytest

from flexjudge.errors import FlexjudgeError
from flexjudge.training import launch
from tests.support.training import dpo_job, job

RANKS = """
import os, signal, sys, time
if os.environ["RANK"] == "5":
    print("NCCL WARN the first line")
    {failure}
time.sleep(60)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("raise KeyError('the cause')", "KeyError: 'the cause'"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "Signal 9 (SIGKILL), which usually means that main memory ran out."),
    ],
)
def test_the_first_failure_among_eight_ranks_is_quoted_and_all_output_is_kept(failure, cause, monkeypatch):
    Path("ranks.py").write_text(RANKS.format(failure=failure))
    monkeypatch.setattr(launch, "_WORKER", "ranks")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    eight = job("base", "rows", "work", "full")
    eight = eight.model_copy(update={"params": eight.params.model_copy(update={"processes": 8})})
    with pytest.raises(FlexjudgeError) as raised:
        launch.run(eight, print)
    assert str(raised.value) == f"Training failed: {cause}\nAll of its output is in work/training.log."
    assert "NCCL WARN the first line" in eight.log.read_text()


def test_the_error_of_a_rank_that_only_followed_is_not_quoted():
    output = "".join(
        f'[rank{rank}]: Traceback (most recent call last):\n[rank{rank}]:   File "a.py"\n[rank{rank}]: {error}\n'
        for rank, error in ((3, "torch.AcceleratorError: CUDA error"), (0, "RuntimeError: Connection closed by peer"))
    )
    assert launch._first_cause(output) == "torch.AcceleratorError: CUDA error"


@pytest.mark.slow
def test_one_saved_state_is_kept_and_none_is_written_after_the_last_step(random_model):
    seen = []

    def states(_step=None):
        seen.append(sorted(path.name for path in Path("work").glob("checkpoint-*")))

    launch.run(dpo_job(random_model("llama"), "full"), states)
    states()
    assert seen == [[], ["checkpoint-1"], ["checkpoint-2"], ["checkpoint-3"], ["checkpoint-3"]]
