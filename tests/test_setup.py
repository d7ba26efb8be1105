"""./run and the installed package."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import haista_d2
from haista_d2.cli import main as haista
from helpers import ROOT
from synthgen.cli import main as synthgen

# Stands in for micromamba, mamba and conda: notes the file it was given, and makes an environment with a mute pip.
FAKE_TOOL = """#!/bin/sh
echo "solving"
while [ $# -gt 0 ]; do case $1 in --prefix) prefix=$2;; --file) file=$2;; esac; shift; done
grep detectron2= "$file" >> "$HOME/created"
echo "$CONDA_OVERRIDE_CUDA" > "$HOME/assumed_cuda"
[ ! -e "$HOME/offline" ] || exit 1
mkdir -p "$prefix/bin" && printf '#!/bin/sh\\n' > "$prefix/bin/python" && chmod +x "$prefix/bin/python"
"""


@pytest.fixture
def run(tmp_path):
    """Runs a copy of ./run on a machine that has only the basic tools, and those that a test adds."""
    (tmp_path / "bin").mkdir()
    for name in ("bash", "cat", "chmod", "cksum", "cut", "dirname", "grep", "mkdir", "readlink", "rm", "sed", "touch"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    for checkout in ("a", "b (2)"):
        (tmp_path / checkout / "haista_d2").mkdir(parents=True)
        (tmp_path / checkout / "haista_d2/__init__.py").write_text(f"print({checkout!r})")
        for name in ("run", "environment.yml", "setup.py"):
            shutil.copy(ROOT / name, tmp_path / checkout)

    def call(*command, checkout="a", tools=None, platform="Linux x86_64", **variables):
        for name, script in {"uname": f"#!/bin/sh\necho {platform}\n", **(tools or {})}.items():
            (tmp_path / "bin" / name).write_text(script)
            (tmp_path / "bin" / name).chmod(0o755)
        environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path), **variables}
        command = [tmp_path / checkout / "run", *command]
        return subprocess.run(command, env=environment, cwd=tmp_path / "a", capture_output=True, text=True)

    return call


def test_without_conda_one_line_says_what_to_install(run):
    done = run("cat")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "install micromamba" in done.stderr


@pytest.mark.parametrize("tool", ["micromamba", "mamba", "conda"])
def test_the_environment_is_made_once_and_again_after_a_change(run, tmp_path, tool):
    first = run("bash", "-c", "echo out; exit 3", tools={tool: FAKE_TOOL})
    assert (first.returncode, first.stdout) == (3, "out\n")
    assert run("bash", "-c", ":").stderr == ""
    with (tmp_path / "a/environment.yml").open("a") as file:
        file.write("# changed\n")
    run("bash", "-c", ":")
    run("bash", "-c", ":", tools={"nvidia-smi": "#!/bin/sh\n"})
    builds = [line.rpartition("=")[2] for line in (tmp_path / "created").read_text().splitlines()]
    assert builds == ["cpu*", "cpu*", "cuda*"]


@pytest.mark.parametrize("platform", ["Linux aarch64", "Darwin arm64"])
def test_arm_gets_the_cpu_build_even_with_a_gpu(run, tmp_path, platform):
    done = run("bash", "-c", ":", platform=platform, tools={"micromamba": FAKE_TOOL, "nvidia-smi": "#!/bin/sh\n"})
    assert done.returncode == 0 and "will not use the GPU" in done.stderr
    assert (tmp_path / "created").read_text().endswith("=cpu*\n")


@pytest.mark.parametrize(
    ("platform", "build", "remedy"),
    [("Linux aarch64", "cuda", "from its source"), ("MINGW64_NT x86_64", "", "WSL"), ("Linux x86_64", "gpu", "choose")],
)
def test_a_build_that_does_not_exist_is_refused_at_once(run, tmp_path, platform, build, remedy):
    done = run("bash", "-c", ":", platform=platform, tools={"micromamba": FAKE_TOOL}, HAISTA_BUILD=build)
    assert done.returncode and remedy in done.stderr and not (tmp_path / "created").exists()


def test_a_login_node_prepares_the_environment_of_a_gpu_node_that_is_offline(run, tmp_path):
    cluster = {"micromamba": FAKE_TOOL, "sbatch": "#!/bin/sh\n"}
    assert "export HAISTA_BUILD=cuda" in run("bash", "-c", ":", tools=cluster).stderr
    assert run("bash", "-c", ":", HAISTA_BUILD="cuda").returncode == 0
    assert (tmp_path / "assumed_cuda").read_text() == "12.9\n"
    (tmp_path / "offline").touch()
    assert run("bash", "-c", "echo ran", tools={"nvidia-smi": "#!/bin/sh\n"}).stdout == "ran\n"


def test_a_failed_creation_is_tried_again(run, tmp_path):
    (tmp_path / "offline").touch()
    assert run("bash", "-c", "echo ran", tools={"micromamba": FAKE_TOOL}).stdout == ""
    (tmp_path / "offline").unlink()
    assert run("bash", "-c", "echo ran").stdout == "ran\n"


def test_each_checkout_runs_its_own_code(run):
    for checkout in ("a", "b (2)"):
        done = run(sys.executable, "-c", "import haista_d2", checkout=checkout, tools={"micromamba": FAKE_TOOL})
        assert done.stdout == f"{checkout}\n"


def test_the_commands_and_the_changelog_have_the_packages_version(capsys):
    for name, main in (("haista", haista), ("synthgen", synthgen)):
        with pytest.raises(SystemExit, match="0"):
            main(["--version"])
        assert capsys.readouterr().out == f"{name} {haista_d2.__version__}\n"
    assert re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))[0] == haista_d2.__version__


def test_the_wheel_finds_its_configs(tmp_path):
    pytest.importorskip("detectron2")
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("haista_d2", "configs", "projects"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=ignored)
    for name in ("setup.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path / "source")
    build = ["wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, tmp_path / "source"]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    zipfile.ZipFile(next(tmp_path.glob(f"haista_d2-{haista_d2.__version__}-*.whl"))).extractall(tmp_path / "site")
    code = (
        "import haista_d2 as h; from haista_d2.engine.config_files import CONFIGS;"
        "print(CONFIGS, h.get_config('haista/r101_fpn').model.backbone.bottom_up.stages.depth,"
        " h.get_config('quickstart').data.train_size, h.get_config('synthgen/outline_cpu').model.rays)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{tmp_path}/site/haista_d2/configs 101 128 16\n", "")
