"""Prints the five likeliest ImageNet classes of a photograph: classify.py MODEL.onnx PHOTO.jpg"""

import sys

import numpy as np
from PIL import Image, ImageOps

import ukern

model = ukern.load(sys.argv[1])
photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
pixels = np.asarray(ImageOps.fit(photo, (224, 224))) / 255
pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)

logits = model(pixels.transpose(2, 0, 1)[None])[0]

odds = np.exp(logits - logits.max())
for index in np.argsort(-odds)[:5]:
    print(f"class {index:3}  {odds[index] / odds.sum():.1%}")
