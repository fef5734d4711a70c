"""KFP pipelines. `make compile` writes their YAML to `compiled/`, and that YAML is what runs."""
