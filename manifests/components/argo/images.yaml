# Has the overlay's `images` fill in the template's parameters.
images:
  - {kind: WorkflowTemplate, path: spec/arguments/parameters/value}
