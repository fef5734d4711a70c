"""The gate's health figures, counted in production and labelled by version."""

from collections.abc import Callable, Iterator
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from flexjudge.judge.asks import AnyResult, Ask
from flexjudge.judge.judging import FALLBACK, Comparison, Score
from flexjudge.monitoring.recording import Recorder
from flexjudge.server.capacity import ReplyQueue
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch

_TASKS = ("compare", "score", "rank")
_ROUTES = {f"/v1/{name}" for name in (*_TASKS, "batch", "chat/completions", "completions", "responses")} | {
    "/get_reward"
}
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)
_COUNTED = {
    "verdicts": "Items that were judged.",
    "replies": "Replies of the judge: one for each order and vote.",
    "unreadable_replies": "Replies that held no verdict.",
    "cut_off_replies": "Replies that reached max_new_tokens.",
    "ties": "Pairs that were judged a tie.",
    "order_disagreements": "Pairs and rankings whose two orders did not give one verdict.",
    "abstentions": "Items on which the judge abstained.",
    "handed_over": "Items that a cascade gave to its fallback.",
    "hosted_tokens_saved": "About how many tokens the fallback would have taken for the pairs that a cascade kept.",
}


class Metrics:
    def __init__(self, switch: Switch, queue: ReplyQueue, recorder: Recorder | None) -> None:
        self._switch, self._recorder = switch, recorder
        self._registry = registry = CollectorRegistry()
        self._counters = {
            name: Counter(f"flexjudge_{name}", meaning, ["version", "task"], registry=registry)
            for name, meaning in _COUNTED.items()
        }
        by_route = ["version", "route"]
        self._requests = Counter("flexjudge_requests", "Requests to judge.", [*by_route, "status"], registry=registry)
        self._seconds = Histogram(
            "flexjudge_request_seconds", "Latency of answered requests.", by_route, registry=registry, buckets=_SECONDS
        )
        self._gauges: dict[str, tuple[str, Callable[[], int]]] = {
            "queue_items": ("Items that are waiting or under way.", lambda: queue.items.taken),
            "queue_replies": ("Replies that those items take.", lambda: queue.replies.taken),
            "not_following": ("1 while the champion cannot be followed.", lambda: switch.problem is not None),
        }
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """The gauges are of the present, so only the version that answers now has them."""
        for name, (meaning, read) in self._gauges.items():
            gauge = GaugeMetricFamily(f"flexjudge_{name}", meaning, labels=["version"])
            gauge.add_metric([self._switch.current.served.label], read())
            yield gauge
        if self._recorder:
            sampled = CounterMetricFamily("flexjudge_sampled", "Items that were drawn for recording.", labels=["fate"])
            for fate, count in self._recorder.fates.items():
                sampled.add_metric([fate], count)
            yield sampled

    def count_result(self, served: Served, ask: Ask, result: AnyResult) -> None:
        cascade, is_handed_over = served.settings.cascade, result.judged_by == FALLBACK
        tokens = (cascade.fallback_tokens or 0) if cascade else 0
        amounts = {
            "verdicts": 1,
            "replies": result.replies,
            "unreadable_replies": result.unreadable,
            "cut_off_replies": result.cut_off,
            "ties": isinstance(result, Comparison) and result.verdict == "tie",
            "order_disagreements": not isinstance(result, Score) and not result.orders_agree,
            "abstentions": result.abstained,
            "handed_over": is_handed_over,
            "hosted_tokens_saved": 0 if is_handed_over else tokens * ask.votes,
        }
        for name, amount in amounts.items():
            self._counters[name].labels(served.label, ask.task).inc(amount)

    def count_request(self, route: str, status: int, seconds: float, version: str | None) -> None:
        """Only known routes, since callers choose the path and each would make a series."""
        version = version or self._switch.current.served.label
        if route in _ROUTES:
            self._requests.labels(version, route, status).inc()
            if status == 200:
                self._seconds.labels(version, route).observe(seconds)

    def text(self) -> bytes:
        # A series that starts at zero can be compared and divided before its first event.
        for counter, task in product(self._counters.values(), _TASKS):
            counter.labels(self._switch.current.served.label, task)
        return generate_latest(self._registry)
