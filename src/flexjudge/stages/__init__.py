"""One function for each stage. The command line, `dvc.yaml` and the KFP components only call these."""
