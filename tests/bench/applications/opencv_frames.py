"""OpenCV: each frame goes to the device, through a chain of filters, and back."""

import os

import numpy as np
from application import digest, parse, report_rate

arguments = parse(__doc__, "rows of a 16:9 frame", 1080)
# Unasked, OpenCV uses only a GPU. This takes the first device of any type.
os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":GPU|CPU:0")

import cv2  # noqa: E402

assert cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device"
print("DEVICE", cv2.ocl.Device.getDefault().name())

height, width = arguments.size, arguments.size * 16 // 9
noise = np.random.default_rng(7).integers(0, 256, (height, width, 3), dtype=np.uint8)
frame = cv2.blur(noise, (5, 5))
rotation = cv2.getRotationMatrix2D((width / 2, height / 2), 15, 1)


def step():
    picture = cv2.cvtColor(cv2.UMat(frame), cv2.COLOR_BGR2GRAY)
    picture = cv2.GaussianBlur(picture, (7, 7), 1.5)
    picture = cv2.warpAffine(cv2.equalizeHist(picture), rotation, (width, height))
    lowest, highest, _, _ = cv2.minMaxLoc(cv2.Sobel(picture, cv2.CV_32F, 0, 1))
    return cv2.resize(picture, (width // 2, height // 2)).get(), lowest, highest


small, lowest, highest = step()
print(f"RESULT picture {digest(small)} gradient {lowest} to {highest}", flush=True)
report_rate(step, "frames/s", arguments.seconds)
