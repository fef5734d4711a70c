"""Check and draw molecules with RDKit."""

import io
from functools import lru_cache
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted

MAX_SMILES_CHARACTERS = 2000


def parse(smiles: str, place: str) -> Any:
    from rdkit import Chem, rdBase

    if len(smiles) > MAX_SMILES_CHARACTERS:
        raise InputError(f"{place}: smiles is longer than the limit of {MAX_SMILES_CHARACTERS:,} characters.")
    with rdBase.BlockLogs():
        # RDKit takes whatever follows a space for the molecule's name.
        molecule = Chem.MolFromSmiles(smiles.strip()) if len(smiles.split()) == 1 else None
    if molecule is None:
        raise InputError(f"{place}: smiles {quoted(smiles)} is not a valid molecule.")
    return molecule


@lru_cache(maxsize=64)
def drawing(smiles: str) -> bytes:
    from rdkit.Chem import Draw

    buffer = io.BytesIO()
    Draw.MolToImage(parse(smiles, "The item"), size=(512, 512)).save(buffer, "PNG")
    return buffer.getvalue()
