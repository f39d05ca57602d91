"""Trains the icon classifier: `python -m training.train samples.npz perception/icons/classifier.onnx`."""

from pathlib import Path

import click
import numpy as np
import onnx
import torch
from torch import nn

BATCH_SIZE = 128
# Icon sets disagree about some names. In the second half of training, this many samples with the highest loss in each
# batch are treated as mislabeled and dropped.
DROPPED_SAMPLE_COUNT = 2


def create_conv_block(input_channels: int, output_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(input_channels, output_channels, kernel_size, stride, padding=1, bias=False),
        nn.BatchNorm2d(output_channels),
        nn.ReLU(inplace=True),
    )


class IconNetwork(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            create_conv_block(2, 32, kernel_size=4, stride=2),
            create_conv_block(32, 64, stride=2),
            create_conv_block(64, 64),
            create_conv_block(64, 96, stride=2),
            create_conv_block(96, 96),
            nn.Flatten(),
            nn.Linear(96 * 4 * 4, 192, bias=False),
            nn.BatchNorm1d(192),
            nn.ReLU(),
            nn.Linear(192, class_count),
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.layers(inputs.float() / 255)


def train_network(network: IconNetwork, inputs: torch.Tensor, labels: torch.Tensor, epoch_count: int) -> None:
    batch_count = len(labels) // BATCH_SIZE
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 4e-3, total_steps=epoch_count * batch_count, pct_start=0.1
    )
    for epoch in range(epoch_count):
        correct_count = 0
        for indices in torch.randperm(len(labels))[: batch_count * BATCH_SIZE].view(batch_count, BATCH_SIZE):
            with torch.autocast("cpu", torch.bfloat16):
                logits = network(inputs[indices].contiguous(memory_format=torch.channels_last)).float()
            losses = nn.functional.cross_entropy(logits, labels[indices], reduction="none", label_smoothing=0.02)
            retained_count = BATCH_SIZE - DROPPED_SAMPLE_COUNT if epoch >= epoch_count / 2 else BATCH_SIZE
            optimizer.zero_grad()
            losses.topk(retained_count, largest=False).values.mean().backward()
            optimizer.step()
            scheduler.step()
            correct_count += int((logits.argmax(1) == labels[indices]).sum())
        click.echo(f"epoch {epoch + 1}: accuracy {correct_count / (batch_count * BATCH_SIZE):.3f}")


def export_network(
    network: IconNetwork, example_input: torch.Tensor, class_names: list[str], output_path: Path
) -> None:
    """Write `network` as ONNX. `IconClassifier` depends on the input name "views" and the metadata key "meanings"."""
    torch.onnx.export(
        nn.Sequential(network.to(memory_format=torch.contiguous_format), nn.Softmax(1)).eval(),
        (example_input,),
        output_path,
        input_names=["views"],
        output_names=["probabilities"],
        dynamic_axes={"views": {0: "icons"}, "probabilities": {0: "icons"}},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(output_path)
    onnx.helper.set_model_props(model, {"meanings": ",".join(class_names)})
    onnx.save(model, output_path)


@click.command(help="Train on SAMPLES, a file from training.samples, and write the ONNX network to OUTPUT.")
@click.argument("samples", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--epochs", default=6, show_default=True)
def main(samples: Path, output: Path, epochs: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dataset = np.load(samples)
    inputs, class_names = torch.from_numpy(dataset["inputs"]), dataset["classes"].tolist()
    network = IconNetwork(len(class_names)).to(memory_format=torch.channels_last)
    train_network(network, inputs, torch.from_numpy(dataset["labels"]), epochs)
    export_network(network, inputs[:2], class_names, output)


if __name__ == "__main__":
    main()
