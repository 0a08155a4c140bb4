"""What Windows needs, as far as another system can show it."""

import shutil
import subprocess
import sys

import ifaddr
import psutil
import pytest

from speechread_server.gateway.lan import show_pairing
from speechread_server.settings import Settings
from tests.conftest import ROOT
from tests.support.servers import eventually

CHILD = """
import subprocess, sys, time
from speechread_server.lifetimes import end_with_parent
end_with_parent(int(sys.argv[1]))
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"]).pid, sys.stdin.read(), flush=True)
time.sleep(90)
"""


def test_a_child_ends_with_its_parent_without_reading_standard_input():
    with subprocess.Popen(
        [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        command = [sys.executable, "-c", CHILD, str(parent.pid)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
            child.stdin.write(b"untouched")
            child.stdin.close()
            grandchild_id, read = child.stdout.readline().split()
            grandchild = psutil.Process(int(grandchild_id))
            assert read == b"untouched" and child.poll() is None
            parent.kill()
            child.wait(30)
    eventually(lambda: not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE, 30)


@pytest.mark.skipif(not shutil.which("git"), reason="needs the git program")
def test_a_checkout_on_windows_keeps_the_setup_script_s_line_ends(tmp_path):
    for name in (".gitattributes", "deploy/setup.sh"):
        shutil.copy(ROOT / name, tmp_path)
    for command in ("init -q", "add .", "checkout-index --all --prefix=out/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], cwd=tmp_path, check=True)
    assert b"\r" not in (tmp_path / "out" / "setup.sh").read_bytes()


def test_the_pairing_code_prefers_a_real_adapter_on_windows(monkeypatch, capsys):
    described = {
        "Hyper-V Virtual Ethernet Adapter": "172.20.0.1",
        "WireGuard Tunnel": "10.8.0.2",
        "Intel(R) Wi-Fi 6": "192.168.1.7",
    }
    adapters = [
        ifaddr.Adapter("{846EE342}", name, [ifaddr.IP(address, 24, name)]) for name, address in described.items()
    ]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    show_pairing(Settings(host="0.0.0.0", admin_key="key"), 8000)
    assert capsys.readouterr().out.partition("https://")[2].startswith("192.168.1.7:")
