"""A stand-in for KFP's API server. Its answers are built from `kfp-server-api`'s own models."""

import json
from contextlib import contextmanager
from email import message_from_bytes
from urllib.parse import parse_qs, urlsplit

import kfp_server_api as api

from tests.support.endpoint import http_server
from tests.support.task_pods import Package

TOKEN = "good-token"


class Kubeflow:
    def __init__(self, multi_user):
        self.multi_user, self.token, self.url = multi_user, TOKEN, None
        self.kept = {kind: [] for kind in ("pipelines", "pipeline_versions", "experiments", "runs", "recurring_runs")}
        self.polls = []
        """What each look at a run gives: its state with its failed tasks, or an HTTP status."""
        self.terminated = []
        self._made, self._packages = 0, {}

    def add(self, kind, **fields):
        self._made += 1
        name = kind.removesuffix("s")
        model = getattr(api, f"V2beta1{name.title().replace('_', '')}")
        # The constructor rejects a field that the real server does not know.
        self.kept[kind].append(model(**fields, **{f"{name}_id": f"id-{self._made}"}))
        return self.kept[kind][-1]

    def package_of(self, run):
        text = self._packages[run.pipeline_version_reference["pipeline_version_id"]]
        return Package(text, run.runtime_config["parameters"])

    def respond(self, handler, body):
        url = urlsplit(handler.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if handler.headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {"message": "token is expired"}
        if (kind := handler.headers.get("Content-Type", "")).startswith("multipart/"):
            (file,) = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).get_payload()
            body = file.get_payload(decode=True)
        answer = self._route(handler.command, url.path.removeprefix("/apis/v2beta1/").split("/"), query, body)
        return (answer, {}) if isinstance(answer, int) else (200, api.ApiClient().sanitize_for_serialization(answer))

    def _route(self, method, path, query, body):
        kinds = {"recurringruns": "recurring_runs", "versions": "pipeline_versions"}
        match method, path:
            case "GET", ["healthz"]:
                return api.V2beta1GetHealthzResponse(multi_user=self.multi_user)
            case "GET", ["runs", run]:
                if isinstance(poll := self.polls.pop(0), int):
                    return poll
                tasks = [api.V2beta1PipelineTaskDetail(display_name=name, state="FAILED") for name in poll[1:]]
                return api.V2beta1Run(run_id=run, state=poll[0], run_details=api.V2beta1RunDetails(task_details=tasks))
            case "GET", [*_, kind]:
                if kind == "experiments" and bool(query.get("namespace")) != self.multi_user:
                    return 400
                return self._page(kinds.get(kind, kind), query)
            case "POST", ["pipelines", "upload" | "upload_version" as action]:
                assert b"deploymentSpec" in body
                kind = "pipelines" if action == "upload" else "pipeline_versions"
                made = self.add(kind, display_name=query["name"])
                self._packages[getattr(made, f"{kind.removesuffix('s')}_id")] = body
                return made
            case "POST", ["runs", action] if action.endswith(":terminate"):
                self.terminated.append(action.removesuffix(":terminate"))
                return {}
            case "POST", [kind]:
                return self.add(kinds.get(kind, kind), **json.loads(body))
            case "DELETE", ["recurringruns", run]:
                self.kept["recurring_runs"] = [r for r in self.kept["recurring_runs"] if r.recurring_run_id != run]
                return {}
        return 404

    def _page(self, kind, query):
        """Two to a page, whatever size was asked for."""
        found, start = self.kept[kind], int(query.get("page_token") or 0)
        for predicate in json.loads(query.get("filter", "{}")).get("predicates", ()):
            wanted = (
                predicate["stringValues"]["values"] if predicate["operation"] == "IN" else [predicate["stringValue"]]
            )
            found = [entry for entry in found if getattr(entry, predicate["key"]) in wanted]
        if kind == "runs":
            found = [run for run in found if run.experiment_id == query["experiment_id"]]
            found.sort(key=lambda run: run.created_at, reverse=query.get("sort_by") == "created_at desc")
        model = getattr(api, f"V2beta1List{kind.title().replace('_', '')}Response")
        token = str(start + 2) if start + 2 < len(found) else None
        return model(**{kind: found[start : start + 2] or None}, total_size=len(found), next_page_token=token)


@contextmanager
def kubeflow_running(monkeypatch, multi_user=True):
    server = Kubeflow(multi_user)
    with http_server(server.respond) as url:
        server.url = url
        monkeypatch.setenv("KF_PIPELINES_ENDPOINT", url)
        monkeypatch.setenv("KF_PIPELINES_TOKEN", TOKEN)
        monkeypatch.setattr("flexjudge.pipeline.kfp.remote.POLL_SECONDS", 0)
        # The client's own setting would outlive the test.
        monkeypatch.setattr("socket.setdefaulttimeout", lambda _: None)
        yield server
