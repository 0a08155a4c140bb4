"""Whether the server is alive and ready, and its metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from speechread_server.gateway.dispatch import Dispatch
from speechread_server.queue.messages import RECOGNITION_ROLES, Role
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

router = APIRouter(tags=["Health"])


@dataclass(frozen=True)
class Alive:
    status: Literal["ok"]


@dataclass(frozen=True)
class Ready:
    status: Literal["ready"]
    workers: dict[Role, int]


@router.get("/healthz")
async def alive() -> Alive:
    return Alive("ok")


@router.get("/readyz")
def ready(dispatcher: Dispatch) -> Ready:
    """Answers 503, naming the stages that have no worker, unless a clip can be transcribed now."""
    return Ready("ready", dispatcher.require_workers(RECOGNITION_ROLES))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(dispatcher: Dispatch) -> Response:
    """For Prometheus. Stages report through the queue, so every gateway gives the same totals."""
    return Response(generate_latest(_Stages(dispatcher.transport.health())), media_type=CONTENT_TYPE_LATEST)


class _Stages(Collector):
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
            counts = accumulate(stage.counters.get(f"within {bound}", 0) for bound in bounds)
            buckets = list(zip(map(floatToGoString, bounds), counts, strict=True))
            seconds.add_metric([role], buckets, stage.counters.get("seconds", 0))
            for name, counter in counters.items():
                counter.add_metric([role], stage.counters.get(name, 0))
        yield from (workers, depth, seconds, *counters.values())
