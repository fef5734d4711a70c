"""A stand-in for a hosted judge, to try a cascade out: `stand_in_judge FILE...` prints its URL.

It answers from the labels of those files and of the profile's suites, so its figures say nothing of a real judge.
It must be asked in the default prompt, as a URL is when no profile is named.
"""

import argparse
import re
import threading

from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.parsing import write_reply
from flexjudge.judge.prompts import judge_prompt
from flexjudge.models.endpoint.messages import ChatWriter
from flexjudge.params.judge import MediaParams, PromptParams
from flexjudge.params.load import load_params
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.base import digest_of
from flexjudge.records.items import Item
from flexjudge.store.workspace import Workspace
from tests.support.endpoint import completion, endpoint, text_of


def shown_in(request):
    """The digest of the media, the question, and the responses."""
    content = request["messages"][-1]["content"]
    media = [] if isinstance(content, str) else [part for part in content if part["type"] != "text"]
    question, *responses = re.split(r"\n\n# Response[^\n]*\n", text_of(request).rpartition("\n\n")[0])
    return digest_of(media) if media else None, question, responses


def reply_by_labels(suites):
    """A response is good where it is a pair's better one. An image that it has never seen leaves only the words."""
    writer, good, seen = ChatWriter(MediaParams()), set(), {None}
    for item in (item for suite in suites for item in suite if isinstance(item, Item) and item.label in ("a", "b")):
        prompt = judge_prompt(item, item.shown("ab" if item.label == "a" else "ba").shown_responses(), PromptParams())
        media, question, (better, _) = shown_in(writer.fields(prompt))
        good |= {(media, question, better), ("unseen", question, better)}
        seen.add(media)

    def reply(request):
        media, question, responses = shown_in(request)
        scores = ["9" if (media if media in seen else "unseen", question, text) in good else "2" for text in responses]
        return completion(write_reply("By the labels.", *scores), model="stand-in")

    return reply


def suites_of(files, profile):
    sources = {f"file-{n}": {"source": path, "allow_outside_media": True} for n, path in enumerate(files)}
    params = EvaluateParams(suites=load_params(profile).evaluate.suites | sources)
    return load_suites(Workspace.from_environment(), params)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--profile")
    arguments = parser.parse_args()
    with endpoint(reply_by_labels(suites_of(arguments.files, arguments.profile))) as url:
        print(url, flush=True)
        threading.Event().wait()
