"""etcd, the API server and the controller manager: all that tests without pods need, and it needs no root."""

import base64
import json
import secrets
import socket
import subprocess
from pathlib import Path

from ..tools import kubernetes_program
from .kubectl import Kubectl, wait_for

SERVICE_NETWORK = "10.96.0.0/16"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class ControlPlane:
    def __init__(self, state: Path, address: str = "127.0.0.1") -> None:
        self.state, self.address, self.port = state, address, free_port()
        self.certificate, self.key = state / "cluster.crt", state / "cluster.key"
        self.kubectl = Kubectl(state / "kubeconfig")
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._etcd = f"http://127.0.0.1:{free_port()}"

    def start(self) -> None:
        (self.state / "logs").mkdir(parents=True, exist_ok=True)
        names = f"subjectAltName=IP:{self.address},IP:10.96.0.1,DNS:kubernetes.default.svc"
        request = f"openssl req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=modelprofile-test -addext {names}"
        subprocess.run(
            [*request.split(), "-keyout", self.key, "-out", self.certificate], check=True, capture_output=True
        )
        token = secrets.token_hex()
        (self.state / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.write_kubeconfig(self.kubectl.kubeconfig, token)
        peer = f"http://127.0.0.1:{free_port()}"
        self.launch(
            "etcd",
            data_dir=self.state / "etcd",
            listen_client_urls=self._etcd,
            advertise_client_urls=self._etcd,
            listen_peer_urls=peer,
        )
        self.start_api_server()
        self.start_controllers()
        wait_for(lambda: self.kubectl("get", "serviceaccount", "default"), "the controller manager")

    def start_api_server(self) -> None:
        self.launch(
            "kube-apiserver",
            etcd_servers=self._etcd,
            bind_address=self.address,
            secure_port=self.port,
            advertise_address=self.address,
            endpoint_reconciler_type="none" if self.address.startswith("127.") else "lease",
            tls_cert_file=self.certificate,
            tls_private_key_file=self.key,
            kubelet_client_certificate=self.certificate,
            kubelet_client_key=self.key,
            kubelet_preferred_address_types="InternalIP",
            token_auth_file=self.state / "tokens.csv",
            authorization_mode="RBAC",
            enable_admission_plugins="OwnerReferencesPermissionEnforcement",
            feature_gates="MutatingAdmissionPolicy=true",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
            service_cluster_ip_range=SERVICE_NETWORK,
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=self.key,
            service_account_signing_key_file=self.key,
        )
        wait_for(lambda: self.kubectl("get", "--raw=/readyz"), f"the API server (see {self.state / 'logs'})")

    def start_controllers(self) -> None:
        self.launch_client(
            "kube-controller-manager",
            root_ca_file=self.certificate,
            service_account_private_key_file=self.key,
            flex_volume_plugin_dir=self.state / "flex",
        )

    def launch_client(self, program: str, **flags: object) -> None:
        self.launch(program, kubeconfig=self.kubectl.kubeconfig, leader_elect="false", secure_port=0, **flags)

    def launch(self, program: str, executable: str = "", /, **flags: object) -> None:
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        with (self.state / "logs" / program).open("ab") as log:
            command = [executable or kubernetes_program(program), *arguments]
            self.processes[program] = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.state)

    def kill(self, *programs: str) -> None:
        """All, when none is named."""
        for program in programs or list(self.processes):
            process = self.processes.pop(program)
            process.kill()
            process.wait()

    def write_kubeconfig(self, path: Path, token: str) -> None:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        server = {"server": f"https://{self.address}:{self.port}", "certificate-authority-data": authority}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "throwaway",
            "clusters": [{"name": "throwaway", "cluster": server}],
            "users": [{"name": "user", "user": {"token": token}}],
            "contexts": [{"name": "throwaway", "context": {"cluster": "throwaway", "user": "user"}}],
        }
        path.touch(0o600)
        path.write_text(json.dumps(content, indent=1))
