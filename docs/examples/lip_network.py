"""Trains a lip network in PyTorch on speechread's exports, and gives it back to speechread as an ONNX file.

python lip_network.py EXPORTS lips.onnx
"""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

BATCH_CLIPS, POOLED_PIXELS = 8, 24
# One confident mistake must not outvote the sound.
LOWEST_LOG_POSTERIOR = -14.0


@dataclass(frozen=True)
class OnnxLips:
    """What `with_lip_network` takes. It holds only a path, so that `evaluate` can send it to other processes."""

    path: str

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """One utterance: (frames, size, size) of bytes -> log scores, (frames, states)."""
        return _session(self.path).run(None, {"crops": crops[np.newaxis]})[0][0]


@cache
def _session(path: str) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def example_of(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """A clip's crops, and the state in the middle of each."""
    with np.load(file) as arrays:
        middles = arrays["crop_times"] + arrays["crop_times"][1] / 2
        return arrays["crops"], arrays["states"].take(np.searchsorted(arrays["times"], middles), mode="clip")


def train(exports: Path, out: Path, passes: int = 30, width: int = 128) -> None:
    """Only training needs PyTorch."""
    import torch
    from torch import nn

    files = sorted(exports.glob("*.npz"))
    examples = [tuple(map(torch.from_numpy, example_of(file))) for file in files]
    states, size = len(np.load(files[0])["state_units"]), examples[0][0].shape[1]
    counts = 1 + torch.cat([targets for _, targets in examples]).bincount(minlength=states)

    class Lips(nn.Module):
        """It subtracts the utterance's mean picture and reads in both directions, so it needs the whole utterance."""

        def __init__(self) -> None:
            super().__init__()
            self.shrink = nn.AvgPool2d(size // POOLED_PIXELS)
            self.pictures = nn.Sequential(nn.Flatten(2), nn.LazyLinear(width), nn.ReLU(), nn.Dropout(0.2))
            self.sequence = nn.GRU(width, width, batch_first=True, bidirectional=True)
            self.states = nn.Linear(2 * width, states)

        def log_posteriors(self, crops: torch.Tensor) -> torch.Tensor:
            pixels = self.shrink(crops.float())
            pixels = pixels - pixels.mean(1, keepdim=True)
            pixels = pixels / (pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + 1)
            return self.states(self.sequence(self.pictures(pixels))[0]).log_softmax(2)

        def forward(self, crops: torch.Tensor) -> torch.Tensor:
            """The search wants likelihoods, which are posteriors over priors."""
            return self.log_posteriors(crops).clamp(min=LOWEST_LOG_POSTERIOR) - (counts / counts.sum()).log()

    def utterance_of(crops: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The words with up to 0.4 s of pause on each side, which is what recognition will give."""
        spoken, (before, after) = targets.nonzero(), torch.randint(2, 11, (2,))
        part = slice(max(spoken[0] - before, 0), spoken[-1] + after)
        return crops[None, part], targets[part]

    torch.manual_seed(0)
    torch.set_num_threads(1)
    network, sample = Lips(), examples[0][0][None]
    network(sample)
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1)
    for _ in range(passes):
        for batch in torch.randperm(len(examples)).split(BATCH_CLIPS):
            optimiser.zero_grad()
            for crops, targets in (utterance_of(*examples[number]) for number in batch):
                nn.functional.nll_loss(network.log_posteriors(crops)[0], targets).backward()
            optimiser.step()
    axes = {"crops": {1: "frames"}, "log_scores": {1: "frames"}}
    names = {"input_names": ["crops"], "output_names": ["log_scores"]}
    torch.onnx.export(network.eval(), (sample,), out, dynamic_axes=axes, dynamo=False, **names)


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]))
