"""The gate: judgments and a policy in, a decision out. It loads no model and calls no service."""
