"""Let MLflow read and write az:// addresses, which it does not know. It loads this module by an entry point.

Its own wasbs:// takes other libraries and other credentials than the store's.
"""

from pathlib import Path, PurePosixPath
from typing import Any

from mlflow.entities import FileInfo
from mlflow.store.artifact.artifact_repo import ArtifactRepository


class AzureArtifacts(ArtifactRepository):  # type: ignore[misc]
    def __init__(self, artifact_uri: str, **options: Any) -> None:
        # Here, since every program that imports MLflow imports this module.
        from flexjudge.store.workspace import store_at

        super().__init__(artifact_uri, **options)
        container, _, root = artifact_uri.removeprefix("az://").partition("/")
        self._store, self._root = store_at(f"az://{container}"), PurePosixPath(root)

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        self._store.upload(self._key(artifact_path, Path(local_file).name), Path(local_file))

    def log_artifacts(self, local_dir: str, artifact_path: str | None = None) -> None:
        for path in filter(Path.is_file, Path(local_dir).rglob("*")):
            self._store.upload(self._key(artifact_path, path.relative_to(local_dir).as_posix()), path)

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        found = {}
        for name, size in self._store.sizes(self._key(path)).items():
            first, slash, _ = name.partition("/")
            found[first] = FileInfo(str(PurePosixPath(path or "", first)), bool(slash), None if slash else size)
        return [found[name] for name in sorted(found)]

    def delete_artifacts(self, artifact_path: str | None = None) -> None:
        key = self._key(artifact_path)
        self._store.delete_all([f"{key}/{name}" for name in self._store.sizes(key)] or [key])

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        with Path(local_path).open("wb") as file:
            file.writelines(self._store.chunks(self._key(remote_file_path)))

    def _key(self, folder: str | None, name: str = "") -> str:
        return str(self._root / (folder or "").lstrip("/") / name)
