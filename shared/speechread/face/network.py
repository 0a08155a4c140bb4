"""Running the bundled face networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from queue import Empty, SimpleQueue
from typing import Any

import cv2
import numpy as np

from speechread.arrays import Floats, Pixels


class Network:
    """A LiteRT network that takes one square picture. Safe to share between threads."""

    def __init__(self, file_name: str, lowest_input: float) -> None:
        self._file_name = file_name
        self._lowest_input = lowest_input
        self._idle: SimpleQueue[tuple[Any, int, list[int]]] = SimpleQueue()

    def run(self, patch: Pixels) -> list[Floats]:
        """(side, side) grey pixels -> the network's outputs, flattened."""
        # Stretching the contrast lets a dim face look like a well-lit one.
        grey = cv2.normalize(patch, None, self._lowest_input, 1.0, cv2.NORM_MINMAX, cv2.CV_32F)
        with self._borrowed() as (interpreter, source, results):
            interpreter.set_tensor(source, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)[np.newaxis])
            interpreter.invoke()
            return [interpreter.get_tensor(result).ravel() for result in results]

    @contextmanager
    def _borrowed(self) -> Iterator[tuple[Any, int, list[int]]]:
        try:
            entry = self._idle.get_nowait()
        except Empty:
            entry = self._load()
        yield entry
        self._idle.put(entry)

    def _load(self) -> tuple[Any, int, list[int]]:
        # Imported late, so that processes which never see a face do not pay for it.
        from ai_edge_litert.interpreter import Interpreter

        content = (files("speechread.face") / "networks" / self._file_name).read_bytes()
        interpreter = Interpreter(model_content=content, num_threads=1)
        interpreter.allocate_tensors()
        results = [output["index"] for output in interpreter.get_output_details()]
        return interpreter, interpreter.get_input_details()[0]["index"], results
