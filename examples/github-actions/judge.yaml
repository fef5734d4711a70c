# For .github/workflows/ in your workspace. The runner must reach the store and KFP, and requirements.txt must name
# flexjudge[ops,dvc] at the version that your images have.
name: Judge
on:
  schedule:
    - cron: "0 6 * * *"
  workflow_dispatch:
  # New data starts a retraining. An alarm does not, since the same data would give the same judge.
  push:
    branches: [main]
    paths: ["data/train*", "data/train/**", "data/suites*", "data/suites/**"]
permissions:
  contents: read
env:
  FLEXJUDGE_PROFILE: flex-vl-7b
  FLEXJUDGE_STORE: ${{ vars.FLEXJUDGE_STORE }}
  AWS_DEFAULT_REGION: ${{ vars.AWS_DEFAULT_REGION }}
  # The workspace's file of labels on traffic, once there is one.
  LABELS: ${{ vars.LABELS }}
jobs:
  monitor:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency: monitor
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - name: Monitor
        # An alarm fails the job. Labels that are in DVC, and not in git, are pulled first.
        run: |
          if test -n "$LABELS" && ! test -f "$LABELS"; then dvc pull "$LABELS"; fi
          flexjudge monitor ${LABELS:+--labels "$LABELS"}
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          FLEXJUDGE_WEBHOOK: ${{ secrets.FLEXJUDGE_WEBHOOK }}
  retrain:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency: retrain
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - name: Retrain
        run: flexjudge submit --images images.json
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          KF_PIPELINES_ENDPOINT: ${{ vars.KF_PIPELINES_ENDPOINT }}
          KF_PIPELINES_TOKEN: ${{ secrets.KF_PIPELINES_TOKEN }}
