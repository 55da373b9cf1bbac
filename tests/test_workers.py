import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import tiny

from albert_qa import train
from albert_qa.weights import hdf5
from albert_qa.weights.sources import load_checkpoint

SCRIPT = "import albert_qa, json, sys; albert_qa.train(**json.loads(sys.argv[1]))"


def start_workers(stack, options, folders):
    with (
        socket.create_server(("127.0.0.1", 0)) as a,
        socket.create_server(("127.0.0.1", 0)) as b,
    ):
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (a, b)]}
    workers = []
    for index, out in enumerate(folders):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        worker = subprocess.Popen(
            [sys.executable, "-c", SCRIPT, json.dumps(options | {"out": str(out)})],
            cwd=tiny.ROOT,
            env=os.environ | {"TF_CONFIG": json.dumps(config), "no_proxy": "127.0.0.1"},
        )
        stack.enter_context(worker)
        stack.callback(worker.kill)
        workers.append(worker)
    return workers


def test_two_workers_end_with_the_weights_of_one_also_after_a_kill(
    tiny_backbone, tmp_path
):
    options = {
        "data": str(tiny.SAMPLE_TRAIN),
        "model": str(tiny_backbone),
        "epochs": 10,
        "batch_size": 5,
        "learning_rate": 3e-4,
        "dtype": "float32",
    }
    folders = tmp_path / "chief", tmp_path / "other"
    state = folders[0] / "training-state.h5"
    with ExitStack() as stack:
        chief, other = start_workers(stack, options | {"save_every": 0}, folders)
        while not state.exists() or hdf5.read_arrays(state)[1]["step"] < 5:
            assert chief.poll() is None and other.poll() is None
            time.sleep(0.02)
        other.kill()
    assert hdf5.read_arrays(state)[1]["step"] < 40
    with ExitStack() as stack:
        assert [
            worker.wait(300) for worker in start_workers(stack, options, folders)
        ] == [0, 0]
    assert not folders[1].exists()

    train(**options, out=tmp_path / "one")
    one, two = (
        {
            n: a
            for n, a in load_checkpoint(path).arrays.items()
            if not n.endswith(tiny.SHIFTS)
        }
        for path in (tmp_path / "one", folders[0])
    )
    tiny.assert_same_arrays(two, one, atol=5e-5)
