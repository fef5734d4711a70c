import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flexjudge.judge.batching import Batcher, Caller


def test_many_threads_each_get_their_own_results_from_one_batch_at_a_time():
    running, sizes = [], []

    def doubled(jobs):
        running.append(jobs)
        time.sleep(0.002)
        assert running.pop() is jobs and not running
        sizes.append(len(jobs))
        return [2 * job for job in jobs]

    lists = [list(range(100 * n, 100 * n + n % 5)) for n in range(200)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(Batcher(doubled, size=8), lists, [Caller() for _ in lists])) == [
            [2 * job for job in jobs] for jobs in lists
        ]
    assert max(sizes) == 8 and sum(sizes) == sum(map(len, lists))


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_drops_the_rest_of_its_callers_jobs_and_frees_the_model(failure):
    ran = []

    def run(jobs):
        ran.extend(jobs)
        if "bad" in jobs:
            raise failure
        return jobs

    batcher = Batcher(run, size=1)
    with pytest.raises(failure):
        batcher(["bad", "unwanted"], Caller())
    assert batcher(["next"], Caller()) == ["next"] and ran == ["bad", "next"]
