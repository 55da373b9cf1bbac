import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
from hypothesis import settings

import albert_qa
from albert_qa.apps import cli
from albert_qa.weights import folder

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=150
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["ALBERT_QA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("ALBERT_QA_CACHE", str(path))
    return path


@pytest.fixture
def logit_cache(empty_cache):
    return empty_cache / "logits"


@pytest.fixture(scope="session")
def public_data():
    if "ALBERT_QA_DATA" not in os.environ:
        pytest.skip("ALBERT_QA_DATA is not set")
    return Path(os.environ["ALBERT_QA_DATA"])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return tiny.model_folder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return tiny.model_folder(tmp_path_factory.mktemp("bare"), head=None, scale=0.05)


@pytest.fixture(scope="session")
def shipped():
    return albert_qa.Reader.load()


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line in this process."""
    monkeypatch.setattr(cli, "show_log", lambda: None)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["albert-qa", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    folder.write(tiny.t5_checkpoint(), path := tmp_path_factory.mktemp("t5"))
    return path
