"""The command line and settings of each of the cluster's programs. They run in the cluster's folder."""

import json
import sys
from pathlib import Path

from sandbox.cluster import layout
from sandbox.cluster.layout import CONTROL_ADDRESS, Node
from sandbox.parts.images import BUSYBOX_IMAGE
from sandbox.parts.packages import KUBERNETES
from sandbox.parts.weights import WEIGHTS

Command = list[str]
KUBECONFIG = "--kubeconfig=kubeconfig-inside"


def etcd() -> Command:
    return ["etcd", "--data-dir=/run/etcd", "--logger=zap", "--log-level=warn"]


def api_server() -> Command:
    return [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={CONTROL_ADDRESS}",
        f"--secure-port={layout.API_PORT}",
        f"--service-cluster-ip-range={layout.SERVICE_RANGE}",
        "--authorization-mode=RBAC",
        "--client-ca-file=ca.crt",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=server.key",
        "--service-account-signing-key-file=server.key",
        "--kubelet-client-certificate=admin.crt",
        "--kubelet-client-key=admin.key",
        "--kubelet-preferred-address-types=InternalIP",
    ]


def api_clients(folder: Path) -> dict[str, Command]:
    (folder / "Corefile").write_text(f"""\
.:53 {{
  bind {CONTROL_ADDRESS}
  kubernetes cluster.local {{
    kubeconfig kubeconfig-inside {layout.CONTEXT}
  }}
}}
""")
    alone = [KUBECONFIG, "--leader-elect=false", "--secure-port=0"]
    return {
        "controller-manager": [
            "kube-controller-manager",
            *alone,
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=server.key",
            "--flex-volume-plugin-dir=/run/volume-plugins",
        ],
        "scheduler": ["kube-scheduler", *alone],
        "proxy": [
            "kube-proxy",
            KUBECONFIG,
            "--proxy-mode=nftables",
            f"--hostname-override={layout.CPU_NODE.name}",
            f"--cluster-cidr={layout.POD_RANGE}",
            # Each of these would otherwise write a setting of the host.
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
            "--oom-score-adj=0",
        ],
        "dns": ["coredns", "-conf", "Corefile"],
        "files": [sys.executable, "-m", "http.server", "-d", str(WEIGHTS.folder), str(layout.FILE_SERVER_PORT)],
    }


def containerd_socket(node: Node) -> str:
    return f"/run/{node.name}/containerd.sock"


def containerd(node: Node, folder: Path) -> Command:
    networks = folder / f"{node.name}-cni"
    networks.mkdir()
    bridge = {
        "type": "bridge",
        "bridge": f"br-{node.name}",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": node.pod_subnet},
    }
    (networks / "pods.conflist").write_text(json.dumps({"cniVersion": "1.0.0", "name": node.name, "plugins": [bridge]}))
    (folder / f"{node.name}.toml").write_text(f"""\
version = 2
root = "/var/lib/{node.name}/containerd"
state = "/run/{node.name}/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{containerd_socket(node)}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = {json.dumps(str(KUBERNETES.folder / "lib" / "cni"), ensure_ascii=False)}
conf_dir = {json.dumps(str(networks), ensure_ascii=False)}
""")
    return ["containerd", f"--config={node.name}.toml"]


def kubelet(node: Node, folder: Path) -> Command:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": node.address,
        "healthzPort": 0,
        "authentication": {"x509": {"clientCAFile": "ca.crt"}},
        "containerRuntimeEndpoint": f"unix://{containerd_socket(node)}",
        "podLogsDir": f"/var/log/{node.name}",
        "volumePluginDir": "/run/volume-plugins",
        "clusterDNS": [CONTROL_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
        # An image that is cleaned up cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
    }
    (folder / f"{node.name}.json").write_text(json.dumps(settings))
    # The kubelet's device plugin socket has a fixed path, so each node gets a mount of its own there.
    plugins = "/var/lib/kubelet/device-plugins"
    own_plugins = f'mount --make-slave /var/lib/kubelet && mount -t tmpfs tmpfs {plugins} && exec "$@"'
    return [
        *("unshare", "--mount", "--propagation=unchanged", "sh", "-c", own_plugins, "sh"),
        "kubelet",
        KUBECONFIG,
        f"--config={node.name}.json",
        f"--root-dir=/var/lib/{node.name}/kubelet",
        f"--cert-dir=/var/lib/{node.name}/pki",
        f"--hostname-override={node.name}",
        f"--node-ip={node.address}",
    ]
