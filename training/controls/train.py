"""Trains the control classifier: `python -m training.controls.train perception/controls/detector.onnx samples.npz`."""

from pathlib import Path

import click
import numpy as np
import onnx
import torch
from torch import nn

from training.controls.targets import BACKGROUND_MASK, CLASS_NAMES, FIELD_MASK
from training.train import create_conv_block

BATCH_SIZE = 64
REPORT_INTERVAL = 250  # steps
BACKGROUND_WEIGHT, FIELD_WEIGHT = 0.4, 2  # relative sampling probabilities


class ControlNetwork(nn.Module):
    def __init__(self, geometry_size: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            create_conv_block(3, 16, kernel_size=4, stride=2),
            create_conv_block(16, 32, stride=2),
            create_conv_block(32, 48, stride=2),
            create_conv_block(48, 48),
            create_conv_block(48, 64, stride=2),
            nn.Flatten(),
            nn.Linear(64 * 2 * 5, 128, bias=False),
            nn.BatchNorm1d(128),
        )
        self.geometry = nn.Linear(geometry_size, 128)
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(128, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU())
        self.output = nn.Linear(128, len(CLASS_NAMES))

    def forward(self, patches: torch.Tensor, geometry: torch.Tensor) -> torch.Tensor:
        """Return the class logits for NHWC `patches`."""
        pixels = patches.float().permute(0, 3, 1, 2)
        # The square root amplifies faint borders, and subtracting the mean makes themes alike.
        differences = (pixels - pixels.mean((2, 3), keepdim=True)) / 255
        features = self.convolutions(differences / (differences.abs() + 0.02).sqrt())
        return self.output(self.hidden(features + self.geometry(geometry)))


class ExportedNetwork(nn.Module):
    def __init__(self, network: ControlNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, patches: torch.Tensor, geometry: torch.Tensor) -> torch.Tensor:
        return self.network(patches, geometry).softmax(1)


class OrthogonalMomentum(torch.optim.Optimizer):
    """The Muon optimizer, also for convolution kernels, which `torch.optim.Muon` rejects."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
            update = weight.grad.lerp(momentum, 0.9).flatten(1)
            update = update / (update.norm() + 1e-7)
            for _ in range(3):  # the Newton-Schulz iteration, which moves every singular value toward 1
                gram = update @ update.T
                update = update.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
            weight.mul_(1 - group["lr"] * 0.05).sub_(update.view(weight.shape), alpha=group["lr"])


def augment_patches(patches: torch.Tensor) -> torch.Tensor:
    """Return `patches` as floats, with a random hue, saturation and contrast, and a shift of up to one pixel."""
    count, identity = len(patches), torch.eye(3)
    first, second, third = torch.rand(3, count, 1, 1)
    permutations = identity[torch.rand(count, 3).argsort(1)]
    matrices = torch.lerp(torch.where(first < 0.4, identity, permutations), torch.full((3, 3), 1 / 3), second**3 * 0.6)
    shift_y, shift_x = torch.randint(-1, 2, (2,)).tolist()
    rows, columns = (
        (torch.arange(n) + shift).clamp(0, n - 1)
        for n, shift in zip(patches.shape[1:3], (shift_y, shift_x), strict=True)
    )
    shifted = patches.index_select(1, rows).index_select(2, columns)
    return torch.bmm(shifted.flatten(1, 2).float(), matrices * (1.05 - third**2 * 0.4)).view(patches.shape)


def train_network(
    network: ControlNetwork, patches: torch.Tensor, geometry: torch.Tensor, class_masks: torch.Tensor, step_count: int
) -> None:
    hidden_weights = [p for p in network.parameters() if p.ndim > 1 and min(p.shape[:2]) >= 16]
    other_parameters = [p for p in network.parameters() if p.ndim == 1 or min(p.shape[:2]) < 16]
    peak_rates = {OrthogonalMomentum(hidden_weights): 0.02, torch.optim.AdamW(other_parameters, fused=True): 0.005}
    weights = torch.where(
        class_masks == BACKGROUND_MASK, BACKGROUND_WEIGHT, torch.where(class_masks == FIELD_MASK, FIELD_WEIGHT, 1.0)
    )
    batches = torch.multinomial(weights, step_count * BATCH_SIZE, replacement=True).view(step_count, BATCH_SIZE)
    class_bits, total_loss = 1 << torch.arange(len(CLASS_NAMES)), 0.0
    for step, indices in enumerate(batches, 1):
        logits = network(augment_patches(patches[indices]), geometry[indices])
        is_allowed = (class_masks[indices, None] & class_bits) > 0
        loss = (logits.logsumexp(1) - logits.masked_fill(~is_allowed, -1e4).logsumexp(1)).mean()
        network.zero_grad()
        loss.backward()
        for optimizer, peak_rate in peak_rates.items():
            optimizer.param_groups[0]["lr"] = peak_rate * min(step / 50, 1 - step / step_count)
            optimizer.step()
        total_loss += loss.item()
        if step % REPORT_INTERVAL == 0:
            click.echo(f"step {step}: loss {total_loss / REPORT_INTERVAL:.3f}")
            total_loss = 0


def export_network(network: ControlNetwork, patches: torch.Tensor, geometry: torch.Tensor, output_path: Path) -> None:
    """Write `network` as ONNX. `ControlDetector` depends on the input names and on the metadata key "classes"."""
    torch.onnx.export(
        ExportedNetwork(network.to(memory_format=torch.contiguous_format)).eval(),
        (patches, geometry),
        output_path,
        input_names=["patches", "geometry"],
        output_names=["probabilities"],
        dynamic_axes={name: {0: "proposals"} for name in ("patches", "geometry", "probabilities")},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(output_path)
    onnx.helper.set_model_props(model, {"classes": ",".join(CLASS_NAMES)})
    onnx.save(model, output_path)


@click.command(help="Train on the SAMPLES files from training.controls.samples, and write the network to OUTPUT.")
@click.argument("output", type=click.Path(path_type=Path))
@click.argument("samples", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--steps", "step_count", default=6000, show_default=True)
def main(output: Path, samples: tuple[Path, ...], step_count: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    patches, geometry, class_masks = (
        torch.from_numpy(np.concatenate([np.load(path)[name] for path in samples]))
        for name in ("patches", "geometry", "class_masks")
    )
    network = ControlNetwork(geometry.shape[1]).to(memory_format=torch.channels_last)
    train_network(network, patches, geometry, class_masks, step_count)
    export_network(network, patches[:2], geometry[:2], output)


if __name__ == "__main__":
    main()
