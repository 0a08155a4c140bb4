"""Everything that travels between services: typed, versioned MessagePack, with arrays as raw bytes."""

import uuid
from typing import Any, Literal, get_args

import msgspec
import numpy as np

from speechread.blocks import Features, Motion, Mouths, TrackReport
from speechread.errors import ErrorCode, SpeechreadError
from speechread.evidence import Crosstalk, Evidence, Guess, Mark, Seen, Summary
from speechread.model.model import Model
from speechread.options import Options
from speechread.store.models import ModelStore
from speechread.transcript import Modality

PROTOCOL_VERSION = 2
"""Part of every Redis key's name, so that services of different versions never read each other's messages."""

Role = Literal["tracker", "visual", "audio", "decoder", "trainer"]
Lane = Literal["short", "long", "live", "suspect"]
"""A job moves to the last one once it may be what kills its workers."""
Log = Literal["tracker-input", "audio-input", "mouths", "lips", "sound", "results"]
ROLES: tuple[Role, ...] = get_args(Role)
RECOGNITION_ROLES = ROLES[:-1]
LANES: tuple[Lane, ...] = get_args(Lane)
INPUT_LOGS: dict[Modality, Log] = {"audio": "audio-input", "visual": "tracker-input"}
LARGEST_SHORT_BYTES = 4 * 2**20


class _Job(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    kind: Literal["awaited", "detached", "live"]
    """One whose client waits, one whose client will ask later, or a stream."""
    size_bytes: int = 0
    """Of the upload."""
    timeout_seconds: float
    result_seconds: float
    """How long the result is kept once the job has ended."""
    generation: int = 0
    """How often the job has been started again."""

    @property
    def live(self) -> bool:
        return self.kind == "live"

    @property
    def lane(self) -> Lane:
        """Each stage has a queue for each lane, so that large uploads hold up neither small ones nor streams."""
        return "live" if self.live else "short" if self.size_bytes <= LARGEST_SHORT_BYTES else "long"


class RecognitionJob(_Job, frozen=True):
    clip_name: str
    model: str
    model_version: str
    options: Options
    modalities: list[Modality]

    def model_from(self, models: ModelStore) -> Model:
        return models.get(self.model, self.model_version)

    @property
    def subject(self) -> str:
        return self.clip_name

    @property
    def roles(self) -> list[Role]:
        needs: dict[Modality, list[Role]] = {"visual": ["tracker", "visual"], "audio": ["audio"]}
        return [*(role for modality in reversed(self.modalities) for role in needs[modality]), "decoder"]


class _LessonJob(_Job, frozen=True):
    lesson: str

    @property
    def subject(self) -> str:
        return self.lesson

    @property
    def roles(self) -> list[Role]:
        return ["trainer"]


class CheckJob(_LessonJob, frozen=True):
    """Its upload, if it has one, is the recording of which the take is an excerpt."""

    take: str


class TrainingJob(_LessonJob, frozen=True):
    recorded_only: bool = False
    afresh: bool = False
    """Phrases that have no takes yet are left out, where they would otherwise be an error."""

    @property
    def lane(self) -> Lane:
        return "long"


type Job = RecognitionJob | CheckJob | TrainingJob


class Failure(msgspec.Struct, frozen=True):
    code: ErrorCode
    message: str
    param: str | None = None

    @classmethod
    def of(cls, error: SpeechreadError) -> Failure:
        return cls(error.code, error.message, error.param)

    def error(self) -> SpeechreadError:
        return SpeechreadError(self.code, self.message, self.param)


class Piece(msgspec.Struct, frozen=True, tag=True):
    """Bytes of a live stream. An empty piece ends it."""

    content: bytes


class Remarks(msgspec.Struct, frozen=True, tag=True):
    """The trainer's only message: what is wrong with a take, or what a training left out."""

    remarks: list[str]


type Message = (
    Piece | Mark | Mouths | Motion | Features | TrackReport | Seen | Crosstalk | Guess | Evidence | Summary | Remarks
)
_ARRAY_TYPES = {"float32", "uint8", "bool"}


def _from_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.name, array.shape, array.tobytes()


def _to_array(_: type, parts: Any) -> Any:
    dtype, shape, content = parts
    if dtype not in _ARRAY_TYPES:
        raise ValueError(f"arrays of {dtype} do not travel")
    return np.frombuffer(content, dtype).reshape(shape)


_messages = msgspec.msgpack.Decoder(Message, dec_hook=_to_array)
_jobs = msgspec.msgpack.Decoder(Job)


def encode(value: Message | Job | Failure) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def decode_message(payload: bytes) -> Message:
    message: Message = _messages.decode(payload)
    return message


def decode_job(payload: bytes) -> Job:
    job: Job = _jobs.decode(payload)
    return job
