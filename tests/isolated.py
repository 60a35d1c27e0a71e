"""Runs Gridbox in a process that knows nothing of the checkout."""

import os
import shutil
import socket
import subprocess
import sysconfig
import time
import venv
from contextlib import contextmanager
from pathlib import Path

from gradio_client import Client

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def environment(folder, shared=True):
    """Make a Python without our editable install. A `shared` one sees our dependencies."""
    venv.create(folder, symlinks=os.name == "posix")
    packages = sysconfig.get_path("purelib", "venv", vars={"base": folder})
    if shared:
        Path(packages, "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return Path(shutil.which("python", path=sysconfig.get_path("scripts", "venv", vars={"base": folder})))


@contextmanager
def serving(command, folder, **variables):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen(
        command, cwd=folder, env=CLEAN | variables | {"GRADIO_SERVER_PORT": str(port)}
    ) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield Client(f"http://127.0.0.1:{port}", verbose=False)
        finally:
            server.kill()


def unpack(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
