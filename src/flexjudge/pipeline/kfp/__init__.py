"""Run a compiled pipeline with KFP: on this machine, or on a server."""
