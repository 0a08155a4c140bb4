import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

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


def single_threaded(program):
    """A process like the command line's, which may fork."""
    program = f"import os, time, speechread.parallel as parallel\nparallel.core_count = lambda: 2\n{program}"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE, text=True)


forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")


@forks
def test_forks_share_what_the_first_item_loaded_and_answer_in_order():
    program = """
import threading
loaded, parent = [], os.getpid()
def work(item):
    loaded.append(item)
    time.sleep(0.1 * (item == 1))
    return 12 // (6 - item), loaded[0], os.getpid() == parent
print(list(parallel.map_in_processes(work, range(5))))
try:
    list(parallel.map_in_processes(work, range(9)))
except ZeroDivisionError:
    print("raised")
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
print(all(here for *_, here in parallel.map_in_processes(work, range(5))))
"""
    results, error, unforked_beside_a_thread = single_threaded(program).communicate()[0].splitlines()
    assert results == str([(2, 0, True), (2, 0, False), (3, 0, False), (4, 0, False), (6, 0, False)])
    assert (error, unforked_beside_a_thread) == ("raised", "True")


@forks
def test_forks_suit_a_caller_s_own_pool_and_signals_and_a_killed_one_is_named():
    program = """
import multiprocessing, signal, speechread
def batch(count):
    return list(parallel.map_in_processes(abs, range(count)))
def signalled(number):
    return list(parallel.map_in_processes(lambda item: item and os.kill(os.getpid(), number), range(4)))
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(signalled(signal.SIGINT))
try:
    signalled(signal.SIGKILL)
except speechread.SpeechreadError as error:
    print(error.code)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(batch, (5,)))
"""
    lines = single_threaded(program).communicate()[0].splitlines()
    assert lines == ["[0, None, None, None]", "unavailable", "[0, 1, 2, 3, 4]"]


@forks
def test_forks_end_when_their_parent_is_killed():
    work = "lambda item: item and (os.write(1, b'working\\n'), time.sleep(600))"
    with single_threaded(f"list(parallel.map_in_processes({work}, range(5)))") as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["working\n"] * 2
        parent.kill()
        # The pipe closes only when the last fork has ended.
        assert parent.communicate(timeout=60)[0] == ""
