"""Export five architectures from PyTorch, and compare the inferred shapes with onnxruntime's at several sizes.

    python -m benchmarks.graph_exports [--keep FOLDER] [--verbose]

Each is exported twice, by tracing and by torch.export. Needs torch, transformers and onnxscript.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
import transformers
from torch import nn
from torch.nn import functional

from benchmarks.graph_truth import score
from dimsolve.graph import infer


@dataclass(frozen=True)
class Architecture:
    build: Callable[[], nn.Module]
    inputs: Mapping[str, tuple[torch.dtype, list[int | str]]]
    sizes: list[dict[str, int]]  # exported at the first

    def example(self, sizes: Mapping[str, int]) -> tuple[torch.Tensor, ...]:
        shapes = [(dtype, [sizes.get(str(dim), dim) for dim in dims]) for dtype, dims in self.inputs.values()]
        return tuple(torch.ones(shape, dtype=dtype) for dtype, shape in shapes)


def grid(names: str, *rows: tuple[int, ...]) -> list[dict[str, int]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


class Tagger(nn.Module):
    """A recurrent sequence tagger."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.out = nn.Embedding(50, 8), nn.Linear(12, 5)
        self.lstm = nn.LSTM(8, 6, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.embed(tokens))
        return self.out(states[:, 1:] - states[:, :-1]).log_softmax(-1)


class Translator(nn.Module):
    """An encoder-decoder with relative position buckets."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.T5Config(
            vocab_size=50, d_model=16, d_kv=4, d_ff=32, num_layers=1, num_heads=4, attn_implementation="eager"
        )
        self.model = transformers.T5Model(config)

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=source, decoder_input_ids=target, use_cache=False).last_hidden_state


class Segmenter(nn.Module):
    """A pyramid transformer for segmentation, which resizes every level to the first."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.SegformerConfig(
            depths=[1, 1, 1, 1], hidden_sizes=[8, 8, 16, 16], num_attention_heads=[1, 1, 2, 2], decoder_hidden_size=8
        )
        self.model = transformers.SegformerForSemanticSegmentation(config)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image).logits


class MessagePassing(nn.Module):
    """A graph network, which gathers along edges and scatters into nodes."""

    def __init__(self) -> None:
        super().__init__()
        self.message, self.update = nn.Linear(16, 8), nn.GRUCell(8, 8)

    def forward(self, features: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        source, target = edges[0], edges[1]
        for _ in range(2):
            messages = self.message(torch.cat([features[source], features[target]], dim=1)).relu()
            arrived = torch.zeros_like(features).scatter_add(0, target[:, None].expand_as(messages), messages)
            features = self.update(arrived, features)
        return torch.einsum("id,jd->ij", features, features).triu(1)


class VideoUpscaler(nn.Module):
    """3-D convolutions, warping along a flow field, and sub-pixel upscaling."""

    def __init__(self) -> None:
        super().__init__()
        self.mix, self.flow = nn.Conv3d(3, 4, 3, padding=(0, 1, 1)), nn.Conv2d(4, 2, 3, padding=2, dilation=2)
        self.pool, self.up = nn.MaxPool2d(3, 2, ceil_mode=True), nn.Conv2d(4, 12, 1)

    def forward(self, clip: torch.Tensor) -> torch.Tensor:
        frames = self.pool(self.mix(clip).transpose(1, 2).flatten(0, 1))
        warped = functional.grid_sample(frames, self.flow(frames).permute(0, 2, 3, 1), align_corners=False)
        large = functional.pixel_shuffle(self.up(functional.pad(warped, (1, 1, 1, 1), mode="reflect")), 2)
        return functional.interpolate(large, scale_factor=0.75, mode="bilinear")


ARCHITECTURES = {
    "tagger": Architecture(
        Tagger, {"tokens": (torch.int64, ["batch", "seq"])}, grid("batch seq", (2, 7), (1, 1), (3, 2), (5, 40))
    ),
    "translator": Architecture(
        Translator,
        {"source": (torch.int64, ["batch", "src"]), "target": (torch.int64, ["batch", "tgt"])},
        grid("batch src tgt", (2, 7, 5), (1, 1, 1), (3, 2, 9), (4, 150, 3)),
    ),
    "segmenter": Architecture(
        Segmenter,
        {"image": (torch.float32, ["batch", 3, "h", "w"])},
        grid("batch h w", (2, 96, 128), (1, 33, 47), (3, 71, 50), (1, 29, 130), (1, 28, 64)),
    ),
    "message_passing": Architecture(
        MessagePassing,
        {"features": (torch.float32, ["nodes", 8]), "edges": (torch.int64, [2, "links"])},
        grid("nodes links", (5, 9), (2, 1), (30, 4), (7, 100)),
    ),
    "video_upscaler": Architecture(
        VideoUpscaler,
        {"clip": (torch.float32, ["batch", 3, "frames", "h", "w"])},
        grid(
            "batch frames h w", (2, 5, 16, 22), (1, 3, 9, 4), (3, 4, 21, 14), (1, 8, 6, 33), (1, 2, 9, 9), (1, 3, 3, 9)
        ),
    ),
}


def export(architecture: Architecture, path: Path, traced: bool, opset: int | None = None) -> None:
    torch.manual_seed(0)
    names = list(architecture.inputs)
    axes = [
        {at: dim for at, dim in enumerate(dims) if isinstance(dim, str)} for _, dims in architecture.inputs.values()
    ]
    dynamic = {"dynamic_axes": dict(zip(names, axes, strict=True))} if traced else {"dynamic_shapes": tuple(axes)}
    example = architecture.example(architecture.sizes[0])
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            architecture.build().eval(), example, path, input_names=names, dynamo=not traced, external_data=False,
            opset_version=opset or (17 if traced else 20), **dynamic,
        )  # fmt: skip


def compare(folder: Path, verbose: bool) -> int:
    exact = dynamic = faults = 0
    for name, architecture in ARCHITECTURES.items():
        for exporter in ("traced", "exported"):
            path = folder / f"{name}_{exporter}.onnx"
            if not path.exists():
                export(architecture, path, traced=exporter == "traced")
            result = score(onnx.load(path), infer(path).to_dict(), architecture.sizes)
            print(
                f"{path.stem:26} {result.exact:4} of {result.dynamic:4} exact, {len(result.wrong)} wrong, "
                f"{len(result.refused)} valid sizes refused, {len(result.admitted)} invalid admitted",
                *result.wrong, *result.opaque * verbose, sep="\n    ",
            )  # fmt: skip
            exact, dynamic = exact + result.exact, dynamic + result.dynamic
            faults += len(result.wrong) + len(result.refused)
    print(f"{exact} of {dynamic} dynamic dims exact ({exact / dynamic:.1%}), {faults} faults")
    return int(faults > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, help="keep the exports in this folder, and reuse those already there")
    parser.add_argument("--verbose", action="store_true", help="also list the dims left opaque")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return compare(args.keep or Path(scratch), args.verbose)


if __name__ == "__main__":
    sys.exit(main())
