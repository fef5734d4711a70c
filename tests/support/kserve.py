"""A stand-in for KServe's controller, and for the model servers behind it.

It writes the status through the real API server, whose schema checks it strictly. Like KServe, it reports the
generation of the Knative Service or Deployment, which is not that of the InferenceService. In Standard mode it also
plays the Deployment: the service stays ready on its old pod while a new one fails. For a service that is private to the
cluster, Knative shows the inner URL, and Standard mode a public one that leads nowhere. A spec that it refuses changes
nothing but the refusal in the status, and one that is already in force does not move the generation.
"""

import json
import os
import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

from flexjudge.errors import ServiceError
from flexjudge.judge.local import LocalJudge
from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Model, Reply
from flexjudge.release.followers.kserve.cluster import Cluster
from flexjudge.server.verdicts import ask_or_error
from flexjudge.sources.synthetic import known_pair
from tests.support import knative
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.tiny import SETTINGS

PODS = "/api/v1/namespaces/default/pods"
PORTS = [{"containerPort": 8080}]


class Controller:
    def __init__(self, name, url):
        self.never_ready, self.misjudging = set(), set()
        """Versions, such as "v2"."""
        self.runtimes, self.flags = {"flexjudge-vllm"}, set()
        """What is installed, and the fields of a pod that Knative's feature flags allow."""
        self.traffic = {}
        """The percentage for each version now."""
        self.history = []
        self.pod = None
        """The name of the newest revision's."""
        self.proxied = []
        """The path and the headers of each call through the API server's proxy."""
        self._cluster, self._url, self._name = Cluster(None), url, name
        self._path = f"/apis/serving.kserve.io/v1beta1/namespaces/default/inferenceservices/{name}"
        self._seen = self._in_force = self._ready = self._rolled_out = self._created = None
        self._status = {}
        self._newest_host = self._is_standard = self._is_private = None
        self._generation, self._revisions, self._pair = 100, 0, known_pair(here(), sees=False)

    def have_no_ingress(self):
        """As KServe is installed: public URLs are under example.com, and its own names resolve only in a pod."""
        self._url = f"http://latest-{self._name}-predictor.default.example.com"

    def give_a_network(self, monkeypatch):
        """The API server has no nodes, so what its proxy and the cluster's DNS would do is done here."""
        port, resolve, create = urlsplit(self._url).port, socket.getaddrinfo, Cluster.create

        def through_the_proxy(cluster, path, body, **options):
            target, _, route = path.partition("/proxy")
            if not route:
                return create(cluster, path, body, **options)
            self.proxied.append((path, options["headers"]))
            service = f"/api/v1/namespaces/default/services/{self._name}-predictor:80"
            if target != (service if self._is_standard else f"{PODS}/{self.pod}:8080"):
                raise ServiceError(f"{target} does not lead to the newest revision.")
            return self.answer(route, json.dumps(body))[1]

        def getaddrinfo(host, *others, **options):
            if host in ("127.0.0.1", "localhost"):
                return resolve(host, *others, **options)
            if host == self._newest_host and "KUBERNETES_SERVICE_HOST" in os.environ:
                return resolve("127.0.0.1", port, type=socket.SOCK_STREAM)
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        monkeypatch.setattr(Cluster, "create", through_the_proxy)

    def live(self):
        return self._cluster.get(self._path)

    def reconcile(self):
        live = self.live()
        if live is None:
            self._seen = self._in_force = self._ready = self._rolled_out = self._created = None
            self.traffic, self._status = {}, {}
            return
        self._is_standard = live["metadata"]["annotations"]["serving.kserve.io/deploymentMode"] == "Standard"
        label = "networking.kserve.io/visibility" if self._is_standard else "networking.knative.dev/visibility"
        self._is_private = live["metadata"]["labels"].get(label) == "cluster-local"
        wanted = self._template(live), live["spec"]
        if wanted == self._seen:
            return
        refusal = self._refusal(live)
        if not refusal and wanted != self._in_force:
            self._roll_out(live)
            self._in_force = wanted
        body = {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": {"name": self._name}}
        self._cluster.apply(f"{self._path}/status", body | {"status": self._status | refusal})
        self._seen = wanted

    def _template(self, live):
        """What a revision is made of. The service's labels and annotations go on its pods."""
        apart = {"canaryTrafficPercent", *(("minReplicas", "maxReplicas") if self._is_standard else ())}
        predictor = {field: value for field, value in live["spec"]["predictor"].items() if field not in apart}
        return live["metadata"]["labels"], live["metadata"]["annotations"], predictor

    def _refusal(self, live):
        if live["spec"]["predictor"]["model"]["runtime"] not in self.runtimes:
            failure = {"reason": "RuntimeNotRecognized", "message": "Waiting for runtime to become available"}
            return {"modelStatus": {"transitionStatus": "InvalidSpec", "lastFailureInfo": failure}}
        fields = set(knative.refused(knative.pod_of({"spec": {"containers": [{}]}}, live))) - self.flags
        if self._is_standard or not fields:
            return {}
        message = f"admission webhook denied the request: must not set the field(s): {', '.join(sorted(fields))}"
        failed = {"status": "False", "reason": "ReconcileFailed", "message": message}
        return {"conditions": [failed | {"type": kind} for kind in ("PredictorReady", "Ready")]}

    def _roll_out(self, live):
        predictor, version = live["spec"]["predictor"], live["metadata"]["labels"]["app.kubernetes.io/version"]
        if self._in_force is None or self._template(live) != self._in_force[0]:
            self._revisions += 1
            weights = predictor["model"]["args"][0].removeprefix("--weights=")
            self._created = f"revision-{self._revisions}", version, weights
            self._route(predictor)
            self._ready = self._ready if version in self.never_ready else self._created
            self._add_pod(live, starts=self._ready == self._created)
        self._generation += 1
        status = self._standard_status(predictor) if self._is_standard else self._knative_status(predictor)
        self._status = status | {"observedGeneration": self._generation, "url": self._shown_url()}

    def _shown_url(self):
        if not self._is_private:
            return self._url
        return f"http://{self._name}-default.team.test" if self._is_standard else f"http://{self._newest_host}"

    def _knative_status(self, predictor):
        self._newest_host = f"latest-{self._name}-predictor.default.svc.cluster.local"
        ready = {"type": "Ready", "status": str(self._ready == self._created), "message": "the pod is pending"}
        revisions = {"latestCreatedRevision": self._created[0], "latestReadyRevision": (self._ready or [""])[0]}
        return {
            "address": {"url": f"http://{self._name}.default.svc.cluster.local"},
            "conditions": [ready],
            "components": {"predictor": revisions | {"traffic": self._route(predictor)}},
        }

    def _standard_status(self, predictor):
        self._newest_host = f"{self._name}-predictor.default.svc.cluster.local"
        self._route(predictor)
        ready = {"type": "Ready", "status": str(self._ready is not None)}
        return {"address": {"url": f"http://{self._newest_host}"}, "conditions": [ready]}

    def _add_pod(self, live, starts):
        labels, annotations = {"serving.kserve.io/inferenceservice": self._name}, live["metadata"]["annotations"]
        labels |= {} if self._is_standard else {"serving.knative.dev/revision": self._created[0]}
        metadata = {"generateName": "predictor-", "labels": labels, "annotations": annotations}
        old = self._cluster.items(PODS, labelSelector=f"serving.kserve.io/inferenceservice={self._name}")
        spec = {"containers": [{"name": "kserve-container", "image": "infer", "ports": PORTS}]}
        pod = self._cluster.create(PODS, {"metadata": metadata, "spec": spec})
        container = {"name": "kserve-container", "image": "infer", "imageID": "", "ready": starts, "restartCount": 0}
        if not starts and self._is_standard:
            container |= {"restartCount": 2, "lastState": {"terminated": {"exitCode": 5, "message": "Bad weights.\n"}}}
        status = {"conditions": [{"type": "Ready", "status": str(starts)}], "containerStatuses": [container]}
        name = pod["metadata"]["name"]
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "status": status}
        self._cluster.apply(f"{PODS}/{name}/status", body)
        self.pod = name if starts else self.pod
        for gone in old if starts and self._is_standard else ():
            self._cluster.delete(f"{PODS}/{gone['metadata']['name']}")

    def _route(self, predictor):
        """The share goes to the latest *ready* revision, and the rest to the last one that had all traffic."""
        if not self._ready:
            return []
        share = predictor.get("canaryTrafficPercent", 100) if self._rolled_out else 100
        targets = [
            {
                "latestRevision": True,
                "revisionName": self._ready[0],
                "percent": share,
                "tag": "latest",
                "url": self._shown_url(),
            }
        ]
        traffic = {self._ready[1]: share}
        if share == 100:
            self._rolled_out = self._ready
        else:
            targets.append({"latestRevision": False, "revisionName": self._rolled_out[0], "percent": 100 - share})
            traffic[self._rolled_out[1]] = traffic.get(self._rolled_out[1], 0) + 100 - share
        self.traffic = {version: percent for version, percent in traffic.items() if percent}
        self.history.append(self.traffic)
        return targets

    def answer(self, path, body):
        """As the newest ready revision's `/v1/batch`, with the real server's validation and judging."""
        if not self._ready or path != "/v1/batch":
            return 404, {"error": "no such route"}
        asks = [ask_or_error(item) for item in json.loads(body)["items"]]
        results = LocalJudge(Model("stand-in", lambda _: self), SETTINGS, 8, lambda _: self).judge(asks)
        return 200, {"results": [{**result.model_dump(), "weights": self._ready[2]} for result in results]}

    def generate(self, requests):
        right = getattr(self._pair, f"response_{self._pair.label}")
        misjudges = self._ready[1] in self.misjudging
        firsts = (request.item.shown_responses(request.order)[0].text for request in requests)
        return [Reply(write_reply("Stand-in.", "A" if (first == right) != misjudges else "B")) for first in firsts]


@contextmanager
def controlling(name, monkeypatch):
    stop, errors = threading.Event(), []
    with http_server(lambda handler, body: controller.answer(handler.path, body)) as url:
        controller = Controller(name, url)
        controller.give_a_network(monkeypatch)

        def loop():
            while not stop.wait(0.08):
                try:
                    controller.reconcile()
                except ServiceError as error:
                    errors.append(error) if "not found" not in str(error) else None

        thread = threading.Thread(target=loop)
        thread.start()
        try:
            yield controller
        finally:
            stop.set()
            thread.join()
    assert not errors
