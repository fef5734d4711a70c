from docs.generate import pages
from tests.support.commands import ROOT


def test_the_reference_is_what_the_code_says():
    stale = [name for name, text in pages().items() if (ROOT / "docs" / name).read_text() != text]
    assert not stale, "Run `python docs/generate.py`."
