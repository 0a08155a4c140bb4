import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib

import speechread
from speechread.parallel import core_count


def test_new_processes_measure_what_one_process_does(recognizer, corpus, monkeypatch):
    alone = speechread.evaluate(corpus, recognizer, modality="audio")
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    # A process with a second thread cannot fork, and must send its model to new ones.
    with ThreadPoolExecutor() as thread:
        assert thread.submit(speechread.evaluate, corpus, recognizer, modality="audio").result() == alone


def test_the_pool_does_not_grow_with_the_host_s_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 192)
    assert core_count() == 8


def test_the_pool_keeps_to_a_container_s_quota():
    # A quota of one core on a host with 64, as the kernel's control groups state it.
    program = """
import builtins, io, os
exists, real_open = os.path.exists, open
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: range(64)
os.path.exists = lambda path: path == "/sys/fs/cgroup/cpu.max" or exists(path)
builtins.open = lambda path, *a, **k: io.StringIO("100000 100000") if path == "/sys/fs/cgroup/cpu.max" else real_open(path, *a, **k)
from speechread.parallel import core_count
print(core_count())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"
