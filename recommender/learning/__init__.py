"""The models: a memory of human decisions, joined to a base by a learnt gate. docs/method.md describes the parts."""

import os
import platform
import sys

# On macOS, the wheels of torch and FAISS each bring an OpenMP runtime. The second one aborts unless it is told not to,
# and their worker threads crash each other, so neither may start any (pytorch 149201, faiss-wheels 73).
if platform.system() == "Darwin":
    os.environ.update(KMP_DUPLICATE_LIB_OK="TRUE", OMP_NUM_THREADS="1")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
