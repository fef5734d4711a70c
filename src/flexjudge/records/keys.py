"""Generated pairs that come with an answer key, from which the rule-based teacher writes its reasoning."""

from flexjudge.records.items import Item


class KeyedItem(Item):
    lead: str
    """The words before the right answer in a sentence that states it, such as `The color is`."""
    truth: str
    """The right answer, in a word or two."""
    claims: dict[str, str]
    """What each response answers, in a word or two, by the response's text."""


class CheckedItem(Item):
    errors: dict[str, list[str]]
    """The false claims of each response, in its own words, by the response's text."""
