"""What a new process loads, and how."""

import os
import subprocess
import sys

from recommender.encoders.catalogue import READER
from recommender.encoders.prepared import folder_of
from tests.support.label_studio import LabelStudio, choices, config_of


def printed_by(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | variables).stdout


def test_on_macos_neither_openmp_runtime_starts_threads():
    code = (
        "import torch, platform; platform.system = lambda: 'Darwin'; import recommender.learning, os;"
        "print(torch.get_num_threads(), os.environ['OMP_NUM_THREADS'], os.environ['KMP_DUPLICATE_LIB_OK'])"
    )
    assert printed_by(code, OMP_NUM_THREADS="2").split() == ["1", "1", "TRUE"]


def test_status_loads_no_library_of_the_models(install, tmp_path):
    LabelStudio(install().url, config_of(choices("ab"))).teach([("Hello", "a")])
    code = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules));"
        f"sys.argv[1:] = ['status', '--data-dir', {str(tmp_path / 'data')!r}];"
        "runpy.run_module('recommender', run_name='__main__')"
    )
    assert "1 label" in (printed := printed_by(code))
    assert not {"torch", "faiss", "onnxruntime", "sklearn", "scipy.special"} & set(printed.split())


def test_a_command_limits_the_threads_of_numpy_before_it_is_loaded(tmp_path):
    code = (
        "import atexit, os, runpy, sys, threadpoolctl; os.environ.pop('OMP_NUM_THREADS', 0);"
        "os.environ.pop('OPENBLAS_NUM_THREADS', 0);"
        "atexit.register(lambda: print({one['num_threads'] for one in threadpoolctl.threadpool_info()}));"
        f"sys.argv[1:] = ['urls', '--data-dir', {str(tmp_path)!r}];"
        "runpy.run_module('recommender', run_name='__main__')"
    )
    assert printed_by(code, RECOMMENDER_TOKEN="a").endswith("{1}\n")


def test_prepare_fetches_the_reader_too_for_a_machine_that_will_be_offline(command):
    assert str(folder_of(READER)) in command("prepare").splitlines()
