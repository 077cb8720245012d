"""Time mien beside its peers and print Markdown tables: python bench/compare.py [SECTION...]"""

import platform

import cv2
import dlib

import cascades
import landmarks
from common import run_sections

SECTIONS = {"cascades": cascades.run, "landmarks": landmarks.run, "boxes": landmarks.run_boxes}


if __name__ == "__main__":
    print(f"{platform.machine()}, OpenCV {cv2.__version__}, dlib {dlib.__version__}")
    run_sections(SECTIONS)
