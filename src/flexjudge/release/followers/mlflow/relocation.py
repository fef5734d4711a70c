"""Make the embedded MLflow of a copied or moved workspace point into its own store.

MLflow turns every location into an absolute one and has no call to change it, so its tables are updated directly.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from flexjudge.store import Store

ARTIFACTS = "mlflow"
"""The folder in the store that holds the embedded MLflow's artifacts."""


def relocate(database: Path, store: Store, experiment: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        found = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments WHERE name = ?", [experiment]
        ).fetchone()
        here = store.uri(ARTIFACTS)
        if found is None or found[1] == here or not found[1].startswith("file:"):
            return
        elsewhere = _relocate_versions(connection, store)
        runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [found[0]]).fetchall()
        connection.executemany(
            "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?",
            [(f"{here}/{run}/artifacts", run) for (run,) in runs if run not in elsewhere],
        )
        connection.execute("UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", [here, found[0]])


def _relocate_versions(connection: sqlite3.Connection, store: Store) -> set[str]:
    """Returns the runs of the versions that belong to another store, which are left as they are."""
    elsewhere = set()
    versions = connection.execute("SELECT source, run_id FROM model_versions WHERE source LIKE '%/checkpoints/%'")
    for source, run in versions.fetchall():
        key = f"checkpoints/{source.rpartition('/')[2]}"
        if not (store.sizes(key) or store.sizes(f"{ARTIFACTS}/{run}")):
            elsewhere.add(run)
            continue
        connection.execute(
            "UPDATE model_versions SET source = ?1, storage_location = ?1 WHERE source = ?2", [store.uri(key), source]
        )
    return elsewhere
