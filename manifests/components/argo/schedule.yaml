apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: flexjudge-retrain
spec:
  # Each run trains anew, so it is off until you have set the template's repository and profile.
  suspend: true
  schedules: ["0 2 * * 1"]
  concurrencyPolicy: Forbid
  workflowSpec:
    workflowTemplateRef: {name: flexjudge-retrain}
