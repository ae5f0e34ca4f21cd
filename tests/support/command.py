"""Runs tfwheel as a user does, in a process of its own."""

import os
import signal
import socket
import subprocess
import sys

from tfwheel import resources

TFWHEEL = [sys.executable, "-m", "tfwheel"]


def environment(cache, **extra):
    scripts = str(resources.ROOT / "scripts")
    return {**os.environ, "PYTHONPATH": scripts, "TFWHEEL_CACHE": str(cache), **extra}


def start(*arguments, cache, cwd=None, command=TFWHEEL, **extra):
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        env=environment(cache, **extra),
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(child, traceback_is_fine=False):
    output = child.communicate()[0]
    assert traceback_is_fine or "Traceback" not in output, output
    return subprocess.CompletedProcess(child.args, child.returncode, output)


def tfwheel(*arguments, traceback_is_fine=False, **options):
    return finish(start(*arguments, **options), traceback_is_fine)


def succeeded(result):
    assert result.returncode == 0, result.stdout + (result.stderr or "")
    return result.stdout


def refused(result, *parts):
    """One error, which says all of `parts`."""
    assert result.returncode != 0, result.stdout
    assert result.stdout.count("\nerror: ") + result.stdout.startswith("error: ") == 1, (
        result.stdout
    )
    for part in parts:
        assert part in result.stdout, result.stdout


def call(*argv, **options):
    """The output of another program, which must succeed."""
    return succeeded(subprocess.run(argv, capture_output=True, text=True, **options))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def no_network():
    """Settings that send every connection to a loopback port where nothing listens."""
    proxy = f"http://127.0.0.1:{free_port()}"
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    return {**dict.fromkeys(names, proxy), "no_proxy": "", "NO_PROXY": ""}
