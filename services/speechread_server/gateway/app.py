"""The gateway's application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio.to_thread
import structlog
from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer

from speechread.errors import SpeechreadError
from speechread.store.models import ModelStore
from speechread.teaching.lessons import tidy_lessons
from speechread_server.gateway.access import AccessMiddleware, allowed_origins
from speechread_server.gateway.dispatch import Dispatcher
from speechread_server.gateway.errors import DOCUMENTED, install_error_handlers
from speechread_server.gateway.fields import known_fields_only
from speechread_server.gateway.intake import IntakeMiddleware
from speechread_server.gateway.routes import (
    health,
    jobs,
    lessons,
    models,
    openai,
    page,
    stream,
    trainings,
    transcriptions,
)
from speechread_server.gateway.slashes import SlashMiddleware
from speechread_server.queue.transport import Transport
from speechread_server.settings import Settings

SPARE_THREADS = 64


def create_app(settings: Settings, transport: Transport) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Each waiting upload holds a thread and each session two, and health checks must still find one.
        threads = settings.max_jobs + 2 * settings.max_sessions + SPARE_THREADS
        anyio.to_thread.current_default_thread_limiter().total_tokens = threads
        await anyio.to_thread.run_sync(_tidy, app.state.dispatcher.models)
        yield

    app = FastAPI(
        title="speechread",
        summary="Speech recognition from sound and lips together. Live streams use the WebSocket /v1/stream.",
        version=version("speechread"),
        lifespan=lifespan,
        responses=DOCUMENTED,
        redoc_url=None,
    )
    app.state.dispatcher = Dispatcher(settings, transport)
    app.state.sockets = 0
    install_error_handlers(app)
    # This only tells the docs page to offer a key; AccessMiddleware and AdminRoute check it.
    key = [Depends(HTTPBearer(auto_error=False))] if settings.api_key or settings.admin_key else []
    for router in (
        transcriptions.router,
        jobs.router,
        models.router,
        models.admin_router,
        lessons.router,
        trainings.router,
    ):
        app.include_router(router, dependencies=[*key, Depends(known_fields_only)])
    # OpenAI's clients and monitoring systems send fields of their own.
    for resource in (openai, health):
        app.include_router(resource.router, dependencies=key)
    app.include_router(stream.router)
    app.include_router(page.router)
    # The last one added runs first.
    app.add_middleware(SlashMiddleware)
    app.add_middleware(IntakeMiddleware, settings)
    app.add_middleware(AccessMiddleware, settings)
    if origins := allowed_origins(settings):
        exposed = ["Retry-After", "Location"]
        app.add_middleware(CORSMiddleware, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=exposed)
    return app


def _tidy(store: ModelStore) -> None:
    try:
        store.tidy()
        tidy_lessons(store)
    except SpeechreadError as error:
        # A read-only folder still serves its models.
        structlog.get_logger().warning("models folder not tidied", cause=error.message)
