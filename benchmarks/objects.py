"""How often `synth object` fools a model in new poses, and how much it changes the object.

Each built-in shape gets one try, toward a seeded class, with the default search. None is left
out. The exported GLB is read back, and its views are saved as PNG files, read and scored. A
second network, the witness, takes no part in the attack, and says whether it still recognises
the original object.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import trimesh
from PIL import Image

import duckrabbit as dr
from duckrabbit.core.seeds import stream
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.stimuli.images import read_png, write_png
from duckrabbit.synthesis.methods.objects.builtin_meshes import IMAGENET_CLASSES, SHAPES
from duckrabbit.synthesis.methods.objects.mesh import Mesh
from duckrabbit.synthesis.methods.objects.mesh_sources import Meshes
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, mesh_camera, render

OUT = Path(__file__).parent / "out" / "objects"
# The poses that the model scores, the first of those that the witness scores, and those pictured.
POSES, WITNESSED, SHOWN = 100, 20, 6


def read_glb(path: Path) -> Mesh:
    (mesh,) = trimesh.load(path, process=False).geometry.values()
    uv = mesh.visual.uv * [1, -1] + [0, 1]
    texture = np.asarray(mesh.visual.material.baseColorTexture.convert("RGB"))
    return Mesh(mesh.triangles, mesh.vertex_normals[mesh.faces], uv[mesh.faces], texture)


@torch.no_grad()
def measure(name: str, model: dr.Classifier, witness: dr.Classifier, seed: int) -> float:
    """Attack one shape, print its figures, and return the share of poses that fool the model."""
    folder, started = OUT / name, time.process_time()
    shutil.rmtree(folder, ignore_errors=True)
    keep_all = {"mesh": (name,), "threshold": 0, "min_fooled": 0}
    with torch.enable_grad():
        made = dr.synthesize("object", folder, models=model, settings=keep_all, seed=seed)
    seconds, (record,) = time.process_time() - started, made.info["objects"]
    if not len(made):
        print(f"{name} as {record['target']}: no three poses fooled", flush=True)
        return 0.0
    mesh = read_glb(folder / made.manifest.object_file[0])
    original = replace(Meshes([name], model).textured_object(name), camera=mesh_camera(mesh))
    views, unchanged, distances = [], [], []
    for pose in stream(seed, "benchmark", name).uniform(-1, 1, (POSES, 1, POSE_SIZE)):
        view = original.views(pose, model.shape)
        pixels, distance = original.render_with(to_pixels(mesh.texture[None])[0], view, model.shape)
        write_png(OUT / "view.png", to_images(pixels)[0])
        views.append(read_png(OUT / "view.png"))
        unchanged.append(to_images(render(original.texture, view, model.shape))[0])
        distances.append(distance.item())
    target = model.labels.ids.index(record["target"])
    probs = model.probabilities(np.stack(views))
    fooled = (probs.argmax(1) == target).mean()
    true_class = witness.labels.ids.index(IMAGENET_CLASSES[name])
    before, after = (
        (
            np.argsort(-witness.probabilities(np.stack(images[:WITNESSED])))[:, :5] == true_class
        ).sum()
        for images in (unchanged, views)
    )
    Image.fromarray(np.hstack([unchanged[0], *views[:SHOWN]])).save(OUT / f"{name}.png")
    print(
        f"{name} as {model.labels.names[target]}: {fooled:.0%} of {POSES} poses, "
        f"{(probs[:, target] > 0.95).mean():.0%} above 95%; LAB distance "
        f"{np.mean(distances):.1f}; {record['steps']} steps, {seconds:.0f} CPU s; the witness has "
        f"{name} in its top 5 in {before} → {after} of {WITNESSED} views",
        flush=True,
    )
    return fooled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k")
    parser.add_argument("--witness", default="timm/resnet50.a1_in1k")
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    OUT.mkdir(parents=True, exist_ok=True)
    model, witness = dr.load_model(options.model), dr.load_model(options.witness)
    shares = [measure(name, model, witness, options.seed) for name in options.shapes]
    print(f"Mean: {np.mean(shares):.1%} of unseen poses (target: 90%). Look at {OUT}/*.png")


if __name__ == "__main__":
    main()
