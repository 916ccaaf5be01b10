"""Turns an exported model into an 8-bit one. Run as a program, with the two files as its arguments."""

import logging
import sys

from onnxruntime.quantization import quantize_dynamic

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # Without `reduce_range`, processors that lack VNNI overflow.
    quantize_dynamic(sys.argv[1], sys.argv[2], ["MatMul"], per_channel=True, reduce_range=True)
