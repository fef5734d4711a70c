"""The gate's health figures, counted in production and labelled by version."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from flexjudge.judge.asks import AnyResult, AskKind
from flexjudge.judge.judging import Comparison, Score
from flexjudge.server.capacity import ReplyQueue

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
}


class Metrics:
    def __init__(self, version: str, queue: ReplyQueue) -> None:
        self._version = version
        self._registry = registry = CollectorRegistry()
        self._counters = {
            name: Counter(f"flexjudge_{name}", meaning, ["version", "task"], registry=registry)
            for name, meaning in _COUNTED.items()
        }
        # A series that starts at zero can be compared and divided before its first event.
        for counter in self._counters.values():
            for task in _TASKS:
                counter.labels(version, task)
        by_route = ["version", "route"]
        self._requests = Counter("flexjudge_requests", "Requests to judge.", [*by_route, "status"], registry=registry)
        self._seconds = Histogram(
            "flexjudge_request_seconds", "Latency of answered requests.", by_route, registry=registry, buckets=_SECONDS
        )
        items = Gauge("flexjudge_queue_items", "Items that are waiting or under way.", ["version"], registry=registry)
        items.labels(version).set_function(lambda: queue.items.taken)
        replies = Gauge("flexjudge_queue_replies", "Replies that those items take.", ["version"], registry=registry)
        replies.labels(version).set_function(lambda: queue.replies.taken)

    def count_result(self, task: AskKind, result: AnyResult) -> None:
        amounts = {
            "verdicts": 1,
            "replies": result.replies,
            "unreadable_replies": result.unreadable,
            "cut_off_replies": result.cut_off,
            "ties": isinstance(result, Comparison) and result.verdict == "tie",
            "order_disagreements": not isinstance(result, Score) and not result.orders_agree,
        }
        for name, amount in amounts.items():
            self._counters[name].labels(self._version, task).inc(amount)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """Only known routes, since callers choose the path and each would make a series."""
        if route in _ROUTES:
            self._requests.labels(self._version, route, status).inc()
            if status == 200:
                self._seconds.labels(self._version, route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
