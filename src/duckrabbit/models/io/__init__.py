"""Models on disk and on hubs: our model folders, timm, torchvision and transformers."""
