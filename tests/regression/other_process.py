"""Calls a test module's function in a new interpreter: the stock wheel's, or ours."""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path


def on_stock(function, *arguments):
    """`function` must be importable; it sees this process's device and environment."""
    return in_new_process(function, *arguments, python=os.environ["TFWHEEL_STOCK_PYTHON"])


def in_new_process(function, *arguments, python=sys.executable, **environment):
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((function.__module__, function.__name__, arguments)))
        command = [python, __file__, str(exchange)]
        subprocess.run(command, check=True, env={**os.environ, **environment})
        return pickle.loads(exchange.read_bytes())


if __name__ == "__main__":
    import release

    release.use_full_precision()
    exchange = Path(sys.argv[1])
    module, name, arguments = pickle.loads(exchange.read_bytes())
    result = getattr(importlib.import_module(module), name)(*arguments)
    exchange.write_bytes(pickle.dumps(result))
