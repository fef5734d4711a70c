from flexjudge.store.workspace import Workspace


def here():
    """The workspace that a command would find at this moment."""
    return Workspace.from_environment()
