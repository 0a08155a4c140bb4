"""The counters that the stages have reported, as Prometheus's metrics."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from speechread_server.queue import usage
from speechread_server.queue.messages import Role
from speechread_server.queue.transport import StageHealth
from speechread_server.queue.worker import SECONDS_BUCKETS

COUNTERS = {
    "jobs": "Jobs that the stage has ended.",
    "failures": "Jobs that failed at the stage, bad input included.",
    "retries": "Jobs taken over from a worker that had stopped.",
    "dead_letters": "Jobs given up because they kept stopping the stage's workers.",
    "cpu_seconds": "Processor time spent on jobs.",
    "bytes": "Bytes that the stage has sent on.",
}
MODEL_COUNTERS = {
    usage.ACCEPTED: "Utterances.",
    usage.PICTURE_SECONDS: "Video that was searched for a face.",
    usage.FACE_SECONDS: "Video with a tracked face.",
}


class Stages(Collector):
    def __init__(self, stages: dict[Role, StageHealth]) -> None:
        self._stages = stages

    def collect(self) -> Iterator[Metric]:
        labels = ["stage"]
        workers = GaugeMetricFamily("speechread_stage_workers", "Workers that take jobs.", labels=labels)
        depth = GaugeMetricFamily("speechread_stage_queue_depth", "Jobs waiting or in hand.", labels=labels)
        seconds = HistogramMetricFamily("speechread_stage_seconds", "Time that an upload was held.", labels=labels)
        counters = {
            n: CounterMetricFamily(f"speechread_stage_{n}", text, labels=labels) for n, text in COUNTERS.items()
        }
        bounds = (*SECONDS_BUCKETS, float("inf"))
        for role, stage in self._stages.items():
            workers.add_metric([role], stage.workers)
            depth.add_metric([role], stage.queue_depth)
            buckets = _buckets({bound: stage.counters.get(f"within {bound}", 0) for bound in bounds})
            seconds.add_metric([role], buckets, stage.counters.get("seconds", 0))
            for name, counter in counters.items():
                counter.add_metric([role], stage.counters.get(name, 0))
        yield from (workers, depth, seconds, *counters.values())


class Models(Collector):
    def __init__(self, counters: dict[str, dict[str, float]]) -> None:
        self._counters = counters

    def collect(self) -> Iterator[Metric]:
        for name, text in MODEL_COUNTERS.items():
            counter = CounterMetricFamily(f"speechread_model_{name}", text, labels=["model"])
            for model, own in self._counters.items():
                counter.add_metric([model], own.get(name, 0))
            yield counter
        rejected = CounterMetricFamily("speechread_model_rejected", "Utterances.", labels=["model", "reason"])
        for model, own in self._counters.items():
            for name in sorted(name for name in own if name.startswith(usage.REJECTED)):
                rejected.add_metric([model, name.removeprefix(usage.REJECTED)], own[name])
        yield rejected
        for each in usage.HISTOGRAMS:
            histogram = HistogramMetricFamily(f"speechread_model_{each.name}", each.description, labels=["model"])
            for model, own in self._counters.items():
                counts = {bound: own.get(each.bucket(bound), 0) for bound in (*usage.SHARE_BUCKETS, float("inf"))}
                histogram.add_metric([model], _buckets(counts), own.get(each.name, 0))
            yield histogram


def _buckets(counts: dict[float, float]) -> list[tuple[str, float]]:
    """Prometheus's buckets each include those below."""
    return list(zip(map(floatToGoString, counts), accumulate(counts.values()), strict=True))
