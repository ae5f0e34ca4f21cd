"""Calls a test module's function in a new interpreter: the stock wheel's, or ours."""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from isolation import last_words


def on_stock(function, *arguments):
    """`function` must be importable; it sees this process's device and environment."""
    return in_new_process(function, *arguments, python=os.environ["TFWHEEL_STOCK_PYTHON"])


def in_new_process(function, *arguments, python=sys.executable, **environment):
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((function.__module__, function.__name__, arguments)))
        command = [python, __file__, str(exchange)]
        child = subprocess.run(command, env={**os.environ, **environment}, stderr=subprocess.PIPE)
        log = child.stderr.decode(errors="replace")
        sys.stderr.write(log)
        if child.returncode:
            raise RuntimeError(
                f"{function.__name__} ended with status {child.returncode}: {last_words(log)}"
            )
        result = pickle.loads(exchange.read_bytes())
    if isinstance(result, ChildProcessError):
        raise RuntimeError(f"{function.__name__} raised {result}")
    return result


if __name__ == "__main__":
    import release

    release.use_full_precision()
    exchange = Path(sys.argv[1])
    module, name, arguments = pickle.loads(exchange.read_bytes())
    try:
        result = getattr(importlib.import_module(module), name)(*arguments)
    except Exception as error:
        traceback.print_exc()
        result = ChildProcessError(f"{type(error).__name__}: {error}")
    exchange.write_bytes(pickle.dumps(result))
