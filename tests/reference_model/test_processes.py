"""Two nodes of one process each, on loopback. They start through scripts/train.slurm, with stand-ins for Slurm."""

import json
import os
import shutil
import signal
import socket
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import read_manifest
from manga109story.shard_format.stream import Order
from reference_model import encode, evaluate, runs
from testbed.stand_ins import save_latte

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Slurm is for Linux")

SCRIPT = Path(__file__).parents[2] / "scripts" / "train.slurm"
DEADLINE = 600  # Seconds. Only a job that hangs meets it.
ENDLESS = ["--steps=1000000000", "--save-every=1000000000"]  # It saves only when stopped, so no test races it.
SRUN = """\
while [[ $1 == --* ]]; do shift; done
SLURM_NODEID=0 "$@" & first=$!
SLURM_NODEID=1 "$@" & second=$!
echo $first $second > tasks.txt
wait $second; status=$?
wait $first && exit $status
"""
SCANCEL = 'kill -s "${1#--signal=}" $(< tasks.txt)'
# A requeue notes which checkpoints the run has by then.
SCONTROL = """\
if [[ $1 == show ]]; then echo 127.0.0.1; echo 127.0.0.1; exit; fi
{ echo "$@"; ls run | grep safetensors; } > scontrol.txt
"""
# torchrun's `-m` finds this in the job's folder first. Starting up is most of the cost, so one job runs many commands.
COMMANDS = """\
import json, os, sys
sys.path.remove(os.getcwd())
from reference_model.cli import main
for command in sys.argv[1:], *json.loads(os.environ["THEN"]):
    main([os.path.expandvars(each) for each in command])
"""
TRAIN = ["tiny", "--depth=1", "--width=32", "--batch=3", "--sample-steps=1", "--warmup=0"]


@contextmanager
def sbatch(folder, *arguments, then=()):
    for name, body in ("srun", SRUN), ("scancel", SCANCEL), ("scontrol", SCONTROL):
        (folder / name).write_text(f"#!/usr/bin/env bash\n{body}")
        (folder / name).chmod(0o755)
    if then:
        (folder / "reference_model.py").write_text(COMMANDS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    slurm = {"JOB_ID": 7, "JOB_NODELIST": "n[1-2]", "JOB_NUM_NODES": 2, "GPUS_ON_NODE": 1, "CPUS_PER_TASK": 1}
    environment = {f"SLURM_{name}": str(value) for name, value in slurm.items()} | {
        "PATH": os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "THEN": json.dumps(then, default=str),
    }
    with (folder / "job.log").open("w") as log:
        job = psutil.Popen(
            ["bash", SCRIPT, *arguments], cwd=folder, env=os.environ | environment, stdout=log, stderr=log
        )
        try:
            yield job
        finally:
            kill(job)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            each.kill()


def wait_until(happened, job):
    deadline = time.monotonic() + DEADLINE
    while not happened():
        assert job.poll() is None, "The job ended first."
        assert time.monotonic() < deadline, "The job took too long."
        time.sleep(0.05)


def has_logged_a_step(run):
    return any(b"loss" in log.read_bytes() for log in run.glob("logs/*"))


def second_node(job):
    return next(each for each in job.children(recursive=True) if "--node-rank=1" in each.cmdline())


@pytest.fixture(scope="module")
def restarted(shards, tmp_path_factory):
    """A run whose second node was killed, then pre-empted, and which was submitted again after each."""
    folder = tmp_path_factory.mktemp("restarted")
    command = [*TRAIN, f"--shards={shards}", f"--run={folder / 'my run'}"]
    with sbatch(folder, *command, "--save-every=4") as job:
        wait_until((folder / "my run" / runs.MODEL).exists, job)
        kill(second_node(job))
        assert job.wait(DEADLINE) != 0
    killed_at = runs.read_header(folder / "my run" / runs.TRAINING).step
    shutil.rmtree(folder / "my run" / "logs")
    with sbatch(folder, *command, *ENDLESS) as job:
        wait_until(lambda: has_logged_a_step(folder / "my run"), job)
        second_node(job).terminate()
        assert job.wait(DEADLINE) != 0
    step = runs.read_header(folder / "my run" / runs.TRAINING).step
    assert step > killed_at
    with sbatch(folder, *command, f"--steps={step + 9}", "--save-every=4") as job:
        assert job.wait(DEADLINE) == 0
    assert (folder / "job.log").read_text().count(f"resumed from step {step}.") == 1
    return folder / "my run"


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return save_latte(tmp_path_factory.mktemp("latte"))


@pytest.fixture(scope="module")
def encoded(shards, encoders, tmp_path_factory):
    return encode("paper", shards=shards, out=tmp_path_factory.mktemp("encoded"), **encoders).out


@pytest.fixture(scope="module")
def scoring(shards, restarted):
    """An odd number of pages, and no network to download."""
    nothing = str(restarted / "absent")
    networks = dict.fromkeys(["inception", "clip", "dino", "siglip"], nothing)
    return {"shards": shards, "run": restarted, "limit": 3} | networks


@pytest.fixture(scope="module")
def unbroken(shards, restarted, encoders, encoded, scoring, tmp_path_factory):
    """The folder of a job that trained, finished a killed encoding, evaluated, lost a tar and was misused."""
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "encoded").mkdir()
    shutil.copy(next(encoded.glob("train-*.tar")), folder / "encoded")
    (folder / "encoded" / ".0123456789abcdef.partial").write_text("half a tar")
    then = [
        [*command, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]
        for command, options in [
            (["encode", "paper"], encoders | {"shards": shards, "out": "encoded"}),
            (["evaluate"], scoring | {"out": "scores"}),
        ]
    ]
    shutil.copytree(shards, folder / "shards0")
    *_, last = Order(shards, read_manifest(shards), "train", 0).epoch(0)
    shutil.copytree(shards, folder / "shards1", ignore=shutil.ignore_patterns(last.tar.shard.file))
    then.append(["train", *TRAIN, "--shards=shards$RANK", "--run=unread", *ENDLESS])
    shutil.copytree(restarted, folder / "disk0")
    then.append(["train", *TRAIN, f"--shards={shards}", "--run=disk$RANK"])
    steps = runs.read_header(restarted / runs.MODEL).step
    with sbatch(folder, *TRAIN, f"--shards={shards}", "--run=run", f"--steps={steps}", then=then) as job:
        assert job.wait(DEADLINE) == 0
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_job_that_lost_a_node_ends_with_the_bits_of_an_unbroken_one(restarted, unbroken):
    for name in runs.MODEL, runs.TRAINING:
        assert (restarted / name).read_bytes() == (unbroken / "run" / name).read_bytes()


def test_two_nodes_finish_a_killed_encoding_as_one_process_would(encoded, unbroken):
    assert contents(unbroken / "encoded") == contents(encoded)
    assert (unbroken / "job.log").read_text().count("were there already") == 1


def test_two_nodes_score_as_one_process_does(scoring, unbroken, tmp_path):
    evaluate(**scoring, out=tmp_path)
    assert contents(unbroken / "scores") == contents(tmp_path)
    assert (unbroken / "job.log").read_text().count("Wrote results.json") == 1


def test_nodes_that_see_different_checkpoints_refuse_to_resume(unbroken):
    assert (unbroken / "job.log").read_text().count("The nodes see different checkpoints") == 2


def test_when_one_node_cannot_read_a_shard_the_run_is_saved_and_both_say_why(unbroken):
    assert runs.read_header(unbroken / "unread" / runs.TRAINING).step > 0
    assert (unbroken / "job.log").read_text().count("tar cannot be read") == 2


def test_two_encodings_cannot_share_a_folder(shards, encoders, encoded):
    before = read_manifest(encoded)
    with FileLock(encoded / ".lock"), pytest.raises(Manga109StoryError, match="Another encoding"):
        encode("paper", shards=shards, out=encoded, **encoders)
    assert read_manifest(encoded) == before


def test_a_job_that_runs_out_of_time_saves_and_only_then_requeues_itself(shards, tmp_path):
    with sbatch(tmp_path, *TRAIN, f"--shards={shards}", "--run=run", *ENDLESS) as job:
        wait_until(lambda: has_logged_a_step(tmp_path / "run"), job)
        job.send_signal(signal.SIGUSR1)
        job.wait(DEADLINE)
    assert (tmp_path / "scontrol.txt").read_text().splitlines() == ["requeue 7", runs.MODEL, runs.TRAINING]
    assert runs.read_header(tmp_path / "run" / runs.TRAINING).step > 0
