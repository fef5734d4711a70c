"""The rules that the gate applies to each suite. Each is a module here, with two names:

- `checks(case)` yields its checks, and nothing where the rule does not apply.
- `VERSION` rises whenever the same judgments could get another result. The audit recomputes a stored decision only
  under the rules whose version has not changed since.
"""

from importlib import import_module

_NAMES = (
    "suites",
    "slices",
    "old_items",
    "min_score",
    "chance",
    "media",
    "health",
)
RULES = {name: import_module(f"{__name__}.{name}") for name in _NAMES}
