"""Lists the objects in a photograph, and their boxes, by DETR: detect.py PHOTO.jpg

The first run downloads the model and exports it to detr/, with torch, onnxscript, timm and transformers.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import ukern

NAME, FOLDER, SIDE = "facebook/detr-resnet-50", Path("detr"), 640

if not (FOLDER / "config.json").exists():
    import torch
    from transformers import AutoModelForObjectDetection

    detr = AutoModelForObjectDetection.from_pretrained(NAME, use_kernels=False)
    image = torch.zeros(1, 3, SIDE, SIDE)
    FOLDER.mkdir(exist_ok=True)
    names = {"input_names": ["input"], "output_names": ["logits", "boxes"]}
    torch.onnx.export(detr, (image,), FOLDER / "model.onnx", verbose=False, **names)
    detr.config.save_pretrained(FOLDER)

model = ukern.load(FOLDER / "model.onnx", outputs=["logits", "boxes"])
classes = json.loads((FOLDER / "config.json").read_text())["id2label"]
photo = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB")
pixels = np.asarray(photo.resize((SIDE, SIDE))) / 255
pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)

logits, boxes = model(pixels.transpose(2, 0, 1)[None])

for odds, (centre, size) in zip(ukern.softmax(logits[0]), boxes.reshape(-1, 2, 2), strict=True):
    best = odds[:-1].argmax()  # the last class is "nothing"
    if odds[best] > 0.9:
        corners = np.clip([centre - size / 2, centre + size / 2], 0, 1) * photo.size
        print(f"{classes[str(best)]:14} {odds[best]:.1%}", *corners.round().astype(int).flat)
