from components import stage


@stage
def check_machine(plan: str, data: str, role: str) -> None:
    """Prove that this pod has the driver, the libraries, the memory and the disk that its role needs."""
    from flexjudge.pipeline.task import task
    from flexjudge.stages import preflight

    with task(f"check of the {role} pod", plan, data) as this:
        preflight.check_role(this.workspace, this.params(preflight.MachineStage), role)
