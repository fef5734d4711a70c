"""Line charts, as the numbers that `templates/chart.html` draws in SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_COLORS = ("#1f5fbf", "#c2570c", "#17753c", "#8a3ab9", "#5b6575", "#b42323")


@dataclass(frozen=True)
class Chart:
    """Each series has a value, or None, at each of the evenly spaced `steps`."""

    title: str
    axis: str
    steps: Sequence[object]
    series: Mapping[str, Sequence[float | None]]
    metric: str = "accuracy"

    @property
    def levels(self) -> list[float]:
        values = [value for line in self.series.values() for value in line if value is not None] or [0]
        low, high = min(values) - 0.02, max(values) + 0.02
        low, high = (max(0, low), min(1, high)) if self.metric == "accuracy" else (low, high)
        return [low + (high - low) * part / 4 for part in range(5)]

    def x(self, step: int) -> float:
        return round(90 + 380 * (step / (len(self.steps) - 1) if len(self.steps) > 1 else 0.5), 1)

    def y(self, value: float) -> float:
        low, *_, high = self.levels
        return round(240 - 220 * (value - low) / (high - low), 1)

    def color(self, line: int) -> str:
        return _COLORS[line % len(_COLORS)]
