"""What the benchmarks share."""

import csv
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

import speechread
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread_server.queue.messages import RECOGNITION_ROLES
from tests.support.media import ffmpeg
from tests.support.servers import SPEECHREAD, Processes, RedisServer, wait_until_ready

GRAMMAR = Path(__file__).parent.parent / "docs" / "grid.jsgf"


def dev_clips(grid):
    return read_manifest(grid / "dev.csv")


def word_times(grid):
    """Each dev clip's name -> the corpus's (start, end) for each of its words."""
    times = {}
    with (grid / "word-times.csv").open() as file:
        for row in csv.DictReader(file):
            times.setdefault(row["clip"], []).append((float(row["start"]), float(row["end"])))
    return times


def joined(paths, target, *options):
    """One video of 3-second clips, each starting at a multiple of 3 s."""
    inputs = [argument for path in paths for argument in ("-threads", 1, "-i", path)]
    exact = "".join(
        f"[{n}:v]tpad=stop=2:stop_mode=clone,trim=end_frame=75[v{n}];[{n}:a]apad,atrim=end=3[a{n}];"
        for n in range(len(paths))
    )
    graph = exact + "".join(f"[v{n}][a{n}]" for n in range(len(paths))) + f"concat={len(paths)}:1:1"
    return ffmpeg(*inputs, "-filter_complex", graph, *options, target)


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def deployment(with_redis, roles=RECOGNITION_ROLES, **settings):
    """Real processes. Yields them, with `url` and `redis` set."""
    with scratch_folder() as folder, ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis")) if with_redis else None
        processes = stack.enter_context(Processes(folder, **settings, **({"redis": redis.url} if redis else {})))
        for role in roles if redis else ():
            processes.worker(role)
        processes.redis, processes.url = redis, processes.gateway()[1]
        wait_until_ready(processes.url)
        yield processes


def members(processes):
    started = [
        psutil.Process(child.pid)
        for child in (*processes.alive(), *([processes.redis.process] if processes.redis else ()))
    ]
    return started if processes.redis else [*started, *started[0].children()]


def megabytes(processes):
    """Total proportional set size."""
    return sum(process.memory_full_info().pss for process in members(processes)) / 2**20


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in members(processes))


def run_measured(*arguments):
    """Runs a speechread command. Returns its seconds, mean busy cores, peak megabytes with its children, and output."""
    with tempfile.TemporaryFile("w+") as out:
        started, peak, cpu = time.perf_counter(), 0, {}
        command = psutil.Popen([SPEECHREAD, *arguments], stdout=out, stderr=subprocess.DEVNULL)
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
            # Reading the memory of a large process slows it, so long runs are looked at less often.
            with suppress(psutil.TimeoutExpired):
                command.wait(min(0.1 + (time.perf_counter() - started) / 50, 2))
        seconds = time.perf_counter() - started
        assert command.returncode == 0
        out.seek(0)
        return seconds, sum(cpu.values()) / seconds, peak / 2**20, out.read()


def upload(http: httpx.Client, url, content, **fields):
    return http.post(f"{url}/v1/transcriptions", files={"file": content}, data=fields, timeout=600)


def milliseconds(action, clock=time.perf_counter):
    started = clock()
    action()
    return 1000 * (clock() - started)


def percentiles(values):
    return f"median {statistics.median(values):.0f}, 95th percentile {statistics.quantiles(values, n=20, method='inclusive')[-1]:.0f}"


def spread(values, digits=0):
    """The median, and the least and the most."""
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def manifest_of(path, clips, with_text=True):
    write_manifest(
        path, [(str(clip.path.absolute()), " ".join(clip.words) * with_text, clip.speaker) for clip in clips]
    )
    return path


def wrong_and_accepted(outcomes):
    """In % of all clips."""
    return 100 * statistics.mean(bool(each.errors and each.accepted) for each in outcomes)


def rates(manifest, model, **options):
    """By modality: the word error rate, and the share of clips that are wrong and accepted."""
    evaluation = speechread.evaluate(manifest, model, **options)
    return {
        result.modality: (round(result.word_error_rate, 1), round(wrong_and_accepted(outcomes), 1))
        for result, outcomes in zip(evaluation.results, evaluation.outcomes, strict=True)
    }
