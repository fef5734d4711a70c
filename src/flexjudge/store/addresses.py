"""The addresses of buckets, and what they leave to the environment."""

import os
import re
from urllib.parse import urlsplit

from flexjudge.errors import InputError

SCHEMES = ("s3://", "gs://", "az://")
FORMS = "s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX"

ACCOUNT = "AZURE_STORAGE_ACCOUNT_NAME"
CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"

_BLOB_URL = re.compile(r"https://(?P<account>[a-z0-9]+)\.blob\.core\.windows\.net/(?P<path>[^?]+)")


def check_address(location: str) -> None:
    if found := _BLOB_URL.match(location):
        raise InputError(
            f"For that container, set FLEXJUDGE_STORE=az://{found['path']} and {ACCOUNT}={found['account']}."
        )
    bucket = location.partition("://")[2].partition("/")[0]
    if not (location.startswith(SCHEMES) and bucket) or "@" in location or "?" in location:
        raise InputError(f"FLEXJUDGE_STORE must be a folder or {FORMS}, with no credentials in it.")


def with_account(address: str) -> str:
    """An address that needs no variable beside it. On Azure that is a URL, the one form that KServe fetches."""
    if not address.startswith("az://"):
        return address
    return f"https://{azure_settings()['account_name']}.blob.core.windows.net/{address.removeprefix('az://')}"


def variables_for(address: str) -> dict[str, str]:
    """What gives another process the store at an address from `with_account`. Nothing, where that is no bucket."""
    if found := _BLOB_URL.fullmatch(address):
        return {"FLEXJUDGE_STORE": f"az://{found['path']}", ACCOUNT: found["account"]}
    return {"FLEXJUDGE_STORE": address} if address.startswith(SCHEMES) else {}


def azure_settings(account: str | None = None) -> dict[str, str]:
    """The account, and under obstore's names what it does not read from the environment by itself."""
    if text := os.environ.get(CONNECTION):
        settings = _parsed(text)
        if account in (None, settings["account_name"]):
            return settings
    # The shorter names are those of Azure's command line and of DVC.
    name = account or os.environ.get(ACCOUNT) or os.environ.get("AZURE_STORAGE_ACCOUNT")
    if not name:
        raise InputError(f"An az:// address does not name its storage account. Set {ACCOUNT} or {CONNECTION}.")
    return _given(account_name=name, account_key=os.environ.get("AZURE_STORAGE_KEY"))


def _parsed(connection: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in connection.split(";"))
    fields = {name.strip().lower(): value.strip() for name, _, value in pairs}
    if fields.get("usedevelopmentstorage", "").lower() == "true":
        return {"account_name": "devstoreaccount1", "use_emulator": "true"}
    endpoint = fields.get("blobendpoint", "").rstrip("/")
    account = fields.get("accountname") or urlsplit(endpoint).netloc.partition(".")[0]
    if not account:
        raise InputError(f"{CONNECTION} has neither AccountName nor BlobEndpoint. In a shell, put it in quotes.")
    protocol, suffix = fields.get("defaultendpointsprotocol", "https"), fields.get("endpointsuffix", "core.windows.net")
    return _given(
        account_name=account,
        endpoint=endpoint or f"{protocol}://{account}.blob.{suffix}",
        account_key=fields.get("accountkey"),
        sas_key=fields.get("sharedaccesssignature"),
    )


def _given(**settings: str | None) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value}
