"""Downloads from the Hugging Face hub."""

from pathlib import Path

from flexjudge.errors import InputError, ServiceError


def snapshot(repository: str, revision: str | None, files: list[str], kind: str = "model") -> tuple[Path, str]:
    """The folder of the files that match, and the commit that `revision` stood for."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    # A model's subfolders hold exports for other frameworks.
    ignored = "*/*" if kind == "model" else None
    try:
        path = snapshot_download(
            repository, repo_type=kind, revision=revision, allow_patterns=files, ignore_patterns=ignored
        )
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        at = f" at revision {revision}" if revision else ""
        raise InputError(f"{repository} is neither a folder nor a hub {kind} that you may read{at}.") from None
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise ServiceError(
            f"The Hugging Face hub did not give the {kind} {repository}: {str(error).splitlines()[0]}"
        ) from None
    return Path(path), Path(path).name
