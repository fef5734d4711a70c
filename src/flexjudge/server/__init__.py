"""The verdict server. `run` starts it, `app` has its routes, and every request passes `guard` first."""
