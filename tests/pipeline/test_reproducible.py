"""One wheel, whatever the engine, the folder, the day, or the ways in which the build was cut."""

import json
import os
import shutil
import signal

from support.command import call, finish, no_network, start, succeeded, tfwheel
from support.machine import need_docker
from tfwheel import resources
from tfwheel.compile.engine import Engine, EngineChoice, Job
from tfwheel.files import sha256_of
from tfwheel.pack import built_wheels

# Each step, and the part of the cache that it fills.
STEPS = {"Unpack headers": "sdks", "Apply": "trees", "Compile": "objects", "Link": "libraries"}
STEPS |= {"Check the platform tag": "libraries", "Pack tensorflow": "nothing"}


def interrupt(child, step, how):
    for line in child.stdout:
        if line.startswith(f"... {step}"):
            (os.killpg if how == signal.SIGKILL else os.kill)(child.pid, how)
            return finish(child)
    raise AssertionError(f"The build never came to {step}.")


def test_a_host_build_that_is_cut_at_every_step(copy_of_cache, wheel, target, tmp_path):
    """With no engine and no network, from another checkout, and twice at once at the end."""
    cache, checkout = copy_of_cache("downloads"), tmp_path / "another checkout"
    shutil.copytree(resources.ROOT, checkout, ignore=shutil.ignore_patterns(".*", "dist"))
    for path in [checkout / "matrix.toml", *checkout.glob("patches/**/*.patch")]:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    for path in checkout.rglob("*"):
        os.utime(path, (1e9, 1e9))
    options = {"cache": cache, "cwd": checkout, "PYTHONPATH": str(checkout / "scripts")}
    options |= {"DOCKER_HOST": f"unix://{tmp_path}/none", "TZ": "Asia/Tokyo", **no_network()}

    for step, kind in STEPS.items():
        # A signal may come just after the step, so start it afresh each time.
        for how in (signal.SIGINT, signal.SIGKILL):
            for entry in cache.glob(f"{kind}/[!.]*"):
                shutil.rmtree(entry)
            result = interrupt(start("build", **options), step, how)
            assert result.returncode == (130 if how == signal.SIGINT else -how), result.stdout
            assert not list(checkout.glob("dist/*/tensorflow*.whl"))

    shutil.rmtree(cache / "libraries")
    both = [start("build", **options) for _ in range(2)]
    output = "".join(succeeded(finish(child)) for child in both)
    assert "Engine: host, with the same pinned toolchain" in output
    assert output.count("ok  Link") == output.count("ok  Pack tensorflow") == 1
    assert sha256_of(built_wheels(target, checkout / "dist")[0]) == sha256_of(wheel)
    assert not list(cache.glob("*/.*.partial")) + list(checkout.glob("dist/*/.*.partial"))
    assert "..." not in succeeded(tfwheel("build", **options))


def containers(cache):
    """Those that mount something from `cache`. Other tests may be running their own."""
    listing = call("docker", "ps", "--no-trunc", "--format={{.ID}} {{.Mounts}}")
    return {line.split()[0] for line in listing.splitlines() if str(cache) in line}


def test_a_docker_build_gives_the_same_wheel(copy_of_cache, wheel, target, tmp_path):
    need_docker()
    options = {"cache": copy_of_cache("downloads", "sdks", "conda", "sources"), "cwd": tmp_path}

    child = start("build", "--engine=docker", **options)
    while len(ours := containers(options["cache"])) < 2:
        assert child.poll() is None, child.stdout.read()
    (container, _) = json.loads(call("docker", "inspect", *ours))
    assert container["HostConfig"]["NetworkMode"] == "none"
    assert [mount["Destination"] for mount in container["Mounts"] if mount["RW"]] == ["/build/out"]
    child.send_signal(signal.SIGINT)
    assert finish(child).returncode == 130
    assert not containers(options["cache"])

    assert "Engine: docker" in succeeded(tfwheel("build", "--engine=docker", **options))
    assert sha256_of(built_wheels(target, tmp_path / "dist")[0]) == sha256_of(wheel)


def test_a_container_sees_no_network_and_writes_as_the_caller(cache, tmp_path):
    need_docker()
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    script = "ls /sys/class/net/*/address; touch out/made; touch src/made"
    job = Job(argv=("sh", "-c", script), inputs={"src": tmp_path / "in"}, out=tmp_path / "out")
    output = Engine(EngineChoice.DOCKER, cache).run(job).output
    assert "/lo/" in output
    assert "/eth" not in output
    assert "Read-only file system" in output
    assert (tmp_path / "out/made").stat().st_uid == os.getuid()
