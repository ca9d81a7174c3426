"""Constants of colour that several parts share."""

import numpy as np

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG's
CHROMA_WEIGHTS = (np.eye(3)[[2, 0]] - LUMA_WEIGHTS) / [[1.772], [1.402]]  # JPEG's Cb and Cr
# Networks that were trained on everyday photos take their pixels in these units.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
