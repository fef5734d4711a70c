"""Keep a teacher from being paid for prompts whose traces curation drops, whatever they say."""

from collections import Counter
from dataclasses import replace

from flexjudge import progress
from flexjudge.curation.overlap import fingerprint
from flexjudge.curation.pool import HAS_MEDIA, has_untrainable_media
from flexjudge.errors import InputError
from flexjudge.params.stages import Screen
from flexjudge.records.items import Pair
from flexjudge.sources.load import Items, local_path
from flexjudge.stages.curate import evaluation_items
from flexjudge.store.workspace import Workspace


def screened(workspace: Workspace, prompts: Items[Pair], screen: Screen | None) -> tuple[Items[Pair], dict[str, int]]:
    """Those that are worth asking about, and how many were left out for each of curation's reasons."""
    if screen is None:
        return prompts, {}
    # A suite may arrive later than the prompts. Curation checks them all.
    sources = screen.evaluate.sources
    absent = {name for name, source in sources.items() if (path := local_path(source)) and not path.exists()}
    suites, _ = evaluation_items(workspace, screen, absent)
    reasons, count = {}, 0
    for prompt in prompts:
        count += 1
        if has_untrainable_media(prompt, screen.images):
            reasons[prompt.id] = HAS_MEDIA
        elif place := suites.holding(fingerprint(prompt)):
            reasons[prompt.id] = f"overlaps {place.suite}"
    funnel = dict(Counter(reasons.values()).most_common())
    fates = ", ".join(f"{number:,} {reason}" for reason, number in funnel.items())
    if reasons and len(reasons) == count:
        way_on = "Give other prompts" + (", or set curate.images=true for images." if HAS_MEDIA in funnel else ".")
        raise InputError(f"Curation would drop every prompt of {prompts.source.source}: {fates}. {way_on}")
    if reasons:
        progress.note(f"the teacher is not asked about {len(reasons):,} prompts that curation would drop: {fates}")
    return replace(prompts, left_out=prompts.left_out | reasons.keys()), funnel
