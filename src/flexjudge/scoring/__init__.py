"""From judgments to numbers. Shared by `score`, evaluation and the gate."""
