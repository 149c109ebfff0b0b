"""`duckrabbit train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from duckrabbit.cli.options import Device, Effort, Resume, Seed, TestShare
from duckrabbit.cli.terminal import note, progress_bars, say, warn

app = typer.Typer(
    no_args_is_help=True,
    help="Train a classifier, a prior or a surrogate. After a stop, the same command goes on.",
)
Out = Annotated[Path, typer.Option(help="The new model's folder.")]
Size = Annotated[
    str | None,
    typer.Option(
        help="Of the model's images: a side, or WIDTHxHEIGHT.",
        show_default="their own, up to 64 pixels or the backbone's size",
    ),
]
Architecture = Annotated[
    str | None,
    typer.Option(
        help="From scratch: resnet, vgg, cornet, lenet, convnet, strided, vit, mlp or logistic.",
        show_default="resnet",
    ),
]
Backbone = Annotated[
    str | None, typer.Option(help="Fit only a head, on a network such as timm/resnet18.a1_in1k.")
]
BackboneSize = Annotated[
    int | None,
    typer.Option(help="The side at which the backbone sees an image.", show_default="its own"),
]


@app.command()
def classifier(
    images: Annotated[Path, typer.Argument(help="A folder with one folder of images a class.")],
    out: Out,
    architecture: Architecture = None,
    backbone: Backbone = None,
    backbone_size: BackboneSize = None,
    size: Size = None,
    test: Annotated[
        Path | None, typer.Option(help="Test on this folder of classes, and hold nothing out.")
    ] = None,
    test_share: TestShare = 0.2,
    mirror: Annotated[
        bool, typer.Option("--mirror", help="Flipping left and right keeps an image's class.")
    ] = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    resume: Resume = None,
) -> None:
    """A classifier of your own categories."""
    from duckrabbit.models.training.api_classifier import train_classifier

    with progress_bars() as progress:
        figures = train_classifier(
            images,
            out,
            architecture=architecture,
            backbone=backbone,
            backbone_size=backbone_size,
            size=size,
            test=test,
            test_share=test_share,
            mirror=mirror,
            effort=effort,
            seed=seed,
            device=device,
            resume=resume,
            progress=progress,
        )
    _report_accuracy(out, figures, "Add images, or try --backbone.")


@app.command()
def prior(
    images: Annotated[Path, typer.Argument(help="A folder of images, in any subfolders.")],
    out: Out,
    architecture: Annotated[
        str, typer.Option(help="latent: fast, for simple stimuli. unet: slow, for photographs.")
    ] = "latent",
    size: Size = None,
    width: Annotated[
        int | None,
        typer.Option(
            help="The length of the code, or the U-Net's first channels.", show_default="40, or 32"
        ),
    ] = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    resume: Resume = None,
) -> None:
    """A small diffusion prior of your own images."""
    from duckrabbit.models.training.api_prior import train_prior

    with progress_bars() as progress:
        figures = train_prior(
            images,
            out,
            architecture=architecture,
            size=size,
            width=width,
            effort=effort,
            seed=seed,
            device=device,
            resume=resume,
            progress=progress,
        )
    say(
        "{out}: restores {images} held-out images from light noise with a pixel MSE of "
        "{restoration_mse:.4f}; the mean image has {baseline_mse:.4f}.".format(out=out, **figures)
    )
    if figures["restoration_mse"] > figures["baseline_mse"] / 2:
        warn("This prior has learnt little. Add images, or raise --effort.")


@app.command()
def surrogate(
    trials: Annotated[list[Path], typer.Argument(help="The answers of a bam-realism study.")],
    stimuli: Annotated[list[Path], typer.Option(help="The set that it showed. Can be repeated.")],
    out: Out,
    architecture: Architecture = None,
    backbone: Backbone = None,
    backbone_size: BackboneSize = None,
    test_share: TestShare = 0.2,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    resume: Resume = None,
) -> None:
    """The realism surrogate, from ratings of whether images look real."""
    from duckrabbit.models.training.surrogate import train_surrogate

    with progress_bars() as progress:
        figures = train_surrogate(
            trials,
            stimuli,
            out,
            architecture=architecture,
            backbone=backbone,
            backbone_size=backbone_size,
            test_share=test_share,
            effort=effort,
            seed=seed,
            device=device,
            resume=resume,
            progress=progress,
        )
    _report_accuracy(out, figures, "Collect ratings of more images, rough ones too.")
    say(
        "NLL {nll:.3f} an answer; the same chance for every image has {baseline_nll:.3f}.".format(
            **figures
        )
    )


@app.command()
def digits(
    out: Annotated[Path, typer.Option(help="Each model is written to OUT/NAME.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Of logistic, mlp, lenet, vgg, cornet, vit, ensemble, panel, surrogate, prior.",
            show_default="all",
        ),
    ] = None,
    mnist: Annotated[
        Path | None,
        typer.Option(help="A folder with MNIST's four IDX files.", show_default="download"),
    ] = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """The bundled digit classifiers, guidance ensemble, stand-in surrogate and prior."""
    from duckrabbit.models.training.bundled.digits import train_digit_models

    with progress_bars() as progress:
        figures = train_digit_models(
            out,
            names or (),
            mnist=mnist,
            seed=seed,
            effort=effort,
            device=device,
            progress=progress,
        )
    for name, measured in figures.items():
        listed = ", ".join(f"{key} {value:.4f}" for key, value in measured.items())
        say(f"{out / name}: test {listed}")


def _report_accuracy(out: Path, figures: Mapping[str, float], cure: str) -> None:
    say(
        "{out}: accuracy {accuracy:.1%} (95% interval {accuracy_low:.1%} to {accuracy_high:.1%}) "
        "on {images} held-out images; the commonest answer scores {baseline_accuracy:.1%}.".format(
            out=out, **figures
        )
    )
    if copies := figures["copies_left_out"]:
        note(f"{copies} further held-out images are copies of training images, and do not count.")
    if figures["accuracy_low"] <= figures["baseline_accuracy"]:
        warn(f"The model is not clearly better than always giving the commonest answer. {cure}")
