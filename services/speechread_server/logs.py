"""How every process logs."""

import logging
import sys

import structlog


def set_up_logging() -> None:
    """JSON lines, or plain ones on a terminal. Tracebacks never show variables, which could hold media or words."""
    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    factory = structlog.WriteLoggerFactory(sys.stderr)
    structlog.configure([*stamps, renderer], logger_factory=factory, cache_logger_on_first_use=True)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
