"""A real sshd on loopback, with keys and configuration of its own."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.labs import eventually
from tests.support.programs import need


def _answers(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def sshd(folder):
    """Yields the `flash` keys that reach it."""
    server = shutil.which("sshd", path="/usr/sbin") or need("sshd", "openssh-server")
    keygen = need("ssh-keygen", "openssh-client")
    for key in ("host", "user"):
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # root's sshd does not start without it
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPasswordAuthentication no\nLogLevel ERROR\n"
        "KexAlgorithms curve25519-sha256\n"
    )
    (folder / "ssh_config").write_text(
        f"HostName 127.0.0.1\nIdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known\nGlobalKnownHostsFile /dev/null\n"
    )
    with subprocess.Popen([server, "-D", "-e", "-f", folder / "sshd_config"]) as process:
        try:
            eventually(lambda: _answers(port))
            config = str(folder / "ssh_config")
            yield {
                "host": "bench-pc",
                "user": getpass.getuser(),
                "port": port,
                "ssh_config": config,
            }
        finally:
            process.terminate()
