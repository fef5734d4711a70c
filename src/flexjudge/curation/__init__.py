"""Make training rows: ask the teacher, then select among its traces."""
