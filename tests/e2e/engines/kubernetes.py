"""A real etcd, API server, controller manager and scheduler, with one node.

Its kubelet is the stand-in of kubelet.py or, with BESOM_KUBELET=real, the real one of kube_vm.py.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

from support import require, wait_until

from engines import Engine, require_programs, sandbox
from engines.kube_api import Api
from engines.kube_relay import RELAY_PORT, SERVER_PORT

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parents[2] / ".venv/kubernetes/bin"
IMAGE = "localhost/shell:1"
NODE = "n1"
GPU = "nvidia.com/gpu"
RBAC = "/apis/rbac.authorization.k8s.io/v1"

# What docs/kubernetes.md asks for, and no more. Each user's token is its name.
NEEDED = {"pods": "create list watch delete", "pods/log": "get"}
HELPFUL = {"secrets": "create deletecollection", "events": "list watch"}
RIGHTS = {
    "tuner": NEEDED | HELPFUL | {"nodes": "list"},
    "tenant": NEEDED | HELPFUL,
    "guest": NEEDED,
    "stranger": {"configmaps": "get"},
}

# The taint controller relies on an index that the one for daemon sets makes.
CONTROL_PLANE = f"""
PATH={PROGRAMS}:$PATH
mount -t tmpfs none /run
new_key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
openssl req -x509 $new_key -subj /CN=tuner -keyout client.key -out client.crt
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
etcd --data-dir /run/etcd >etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=pki --secure-port={SERVER_PORT} \\
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \\
    --service-cluster-ip-range=10.96.0.0/24 --token-auth-file=tokens.csv \\
    --client-ca-file=client.crt --authorization-mode=RBAC --service-account-issuer=test \\
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \\
    --kubelet-preferred-address-types=InternalIP \\
    --disable-admission-plugins=TaintNodesByCondition \\
    --audit-policy-file=audit.json --audit-log-path=audit.log >apiserver.log 2>&1 &
{sys.executable} {HERE}/kube_relay.py >relay.log 2>&1 &
(
    until [ -e serving ]; do sleep 0.05; done
    common="--kubeconfig=admin.json --leader-elect=false --secure-port=0 --kube-api-qps=500"
    kube-controller-manager $common --flex-volume-plugin-dir=flex \\
        --controllers=serviceaccount,resourcequota,podgc,root-ca-cert-publisher \\
        --controllers=taint-eviction-controller,daemonset \\
        >controllers.log 2>&1 &
    kube-scheduler $common >scheduler.log 2>&1 &
    . ./node.sh >node.log 2>&1
) &
"""
AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "users": ["tuner"]}],
}


class Kubernetes(Engine):
    flags = f"--backend kubernetes --image {IMAGE}"
    shared_flags = "-o shared_storage=true"
    gpus = 2
    image = IMAGE
    node_script = f"{sys.executable} {HERE}/kubelet.py"
    is_real = False

    def __init__(self, folder):
        self.folder = folder
        self.enter = []
        self.api = None

    def kubeconfig(self, user=None, cluster=None, port=RELAY_PORT, **context):
        """With one context, `test`."""
        usual = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(self.folder / "pki/apiserver.crt"),
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u", **context}}],
            "clusters": [{"name": "c", "cluster": usual | (cluster or {})}],
            "users": [{"name": "u", "user": {"token": "tuner"} if user is None else user}],
        }

    def write_files(self):
        tokens = ["admin,admin,0,system:masters", *(f"{u},{u},{u}" for u in RIGHTS)]
        files = {
            "tokens.csv": "\n".join(tokens),
            "audit.json": json.dumps(AUDIT),
            "admin.json": json.dumps(self.kubeconfig({"token": "admin"}, port=SERVER_PORT)),
            "tuner.json": json.dumps(self.kubeconfig()),
            "node.sh": self.node_script,
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def is_serving(self):
        try:
            self.api = Api(self.folder)
            with self.api.open("GET", "/readyz") as reply:
                return reply.status == 200
        except OSError:
            return False

    def grant(self, user, rights):
        rules = [
            {"apiGroups": [""], "resources": [resource], "verbs": verbs.split()}
            for resource, verbs in rights.items()
        ]
        meta = {"name": user}
        self.api("POST", f"{RBAC}/clusterroles", {"metadata": meta, "rules": rules})
        role, subject = {"kind": "ClusterRole", "name": user}, {"kind": "User", "name": user}
        binding = {"metadata": meta, "roleRef": role, "subjects": [subject]}
        self.api("POST", f"{RBAC}/clusterrolebindings", binding)

    def add_node(self, name, spec=None, labels=None, **more):
        """Only `n1` has a kubelet."""
        status = {
            "capacity": {"cpu": "64", "memory": "64Gi", "pods": "9999", **more},
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        }
        node = {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}
        self.api("POST", "nodes", node)

    def join_node(self):
        self.add_node(NODE, **{GPU: str(self.gpus)})

    def await_account(self, namespace):
        path = f"namespaces/{namespace}/serviceaccounts/default"
        wait_until(lambda: self.api("GET", path), "the namespace's account")

    def set_up(self):
        wait_until(self.is_serving, f"the API server; see {self.folder}", 300)
        (self.folder / "serving").touch()
        for user, rights in RIGHTS.items():
            self.grant(user, rights)
        self.await_account("default")
        self.join_node()
        with self.bystander("the-first"):
            pass

    def attach(self, besom):
        return besom.but(under=self.enter, KUBECONFIG=str(self.folder / "tuner.json"))

    def jobs(self):
        return sorted(
            pod["metadata"]["name"]
            for pod in self.api.items("pods")
            if pod["status"]["phase"] not in ("Succeeded", "Failed")
        )

    @contextlib.contextmanager
    def bystander(self, name, gpus=0, namespace="default", **spec):
        container = {
            "name": "main",
            "image": IMAGE,
            "command": ["sh", "-c", "trap exit TERM; sleep 1000 & wait"],
            "resources": {"limits": {GPU: gpus} if gpus else {}},
        }
        pod = {"metadata": {"name": name}, "spec": {"containers": [container], **spec}}
        path = f"namespaces/{namespace}/pods/{name}"
        self.api("POST", f"namespaces/{namespace}/pods", pod)
        try:
            wait_until(lambda: self.api("GET", path)["status"]["phase"] == "Running", name)
            yield
        finally:
            self.api("DELETE", f"{path}?gracePeriodSeconds=1")
            wait_until(lambda: not self.api("GET", path), f"{name} to go")

    def preempt(self, name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        self.api("POST", f"namespaces/default/pods/{name}/eviction", eviction)

    @contextlib.contextmanager
    def outage(self):
        (self.folder / "down").touch()
        try:
            wait_until((self.folder / "is-down").exists, "the outage")
            yield
        finally:
            (self.folder / "down").unlink()
            wait_until(lambda: not (self.folder / "is-down").exists(), "the outage to end")


@contextlib.contextmanager
def running(folder):
    require_programs("ip", "openssl")
    require(
        (PROGRAMS / "kube-apiserver").exists(),
        "Kubernetes must be installed; ./dev test all does that if micromamba is on PATH",
    )
    if os.environ.get("BESOM_KUBELET") == "real":
        from engines.kube_vm import WithRealKubelet

        cluster = WithRealKubelet(folder)
    else:
        cluster = Kubernetes(folder)
    cluster.write_files()
    with sandbox(CONTROL_PLANE, folder) as cluster.enter:
        cluster.set_up()
        yield cluster
