import threading
from concurrent.futures import ThreadPoolExecutor

from speechread_server.queue.turns import Turns
from tests.support.servers import eventually


def test_one_job_computes_at_a_time_and_waiting_ones_make_way():
    turns, everyone, computing, crowds = Turns(seconds=60), threading.Barrier(4), set(), []

    def job(number):
        with turns.taking_part():
            for _ in range(20):
                computing.add(number)
                threading.Event().wait(0.001)
                crowds.append(len(computing))
                computing.remove(number)
                with turns.waiting():
                    everyone.wait(30)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    assert crowds == [1] * 80


def test_a_job_that_stays_busy_holds_nobody_up():
    turns, everyone = Turns(seconds=0.01), threading.Barrier(3)

    def job(_):
        with turns.taking_part():
            return everyone.wait(30)

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(job, range(3))) == [0, 1, 2]


def test_a_job_that_never_really_waits_still_makes_way():
    turns, served = Turns(seconds=60), threading.Event()

    def latecomer():
        with turns.taking_part():
            served.set()

    with turns.taking_part():
        threading.Thread(target=latecomer, daemon=True).start()
        eventually(lambda: turns._queue)
        with turns.waiting():
            pass
        assert served.is_set()
