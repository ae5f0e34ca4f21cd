"""Under `tfwheel simulate`, turns off the defaults that the simulated GPU cannot run.

What a script asks for itself, such as jit_compile=True, is left alone.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


def _optimize_without_xla(module: Any) -> None:
    """Keras 2.11 and later compile each optimizer's update."""
    base = getattr(module, "_BaseOptimizer", None)
    if base is not None:
        base.jit_compile = property(lambda _: False, lambda _, value: None)


def _never_choose_xla(module: Any) -> None:
    """Keras 3's jit_compile="auto"."""
    for kind in vars(module).values():
        if isinstance(kind, type) and "_resolve_auto_jit_compile" in vars(kind):
            kind._resolve_auto_jit_compile = lambda _: False  # type: ignore[attr-defined]


def _keep_channels_last(tf: Any) -> None:
    """Grappler moves them first for a GPU, and the CPU kernels that stand in refuse that."""
    tf.config.optimizer.set_experimental_options({"layout_optimizer": False})


AFTER_IMPORT = {
    "tensorflow": _keep_channels_last,
    "keras.optimizers.optimizer_experimental.optimizer": _optimize_without_xla,
    "keras.src.optimizers.optimizer": _optimize_without_xla,
    "tf_keras.src.optimizers.optimizer": _optimize_without_xla,
    "keras.src.trainers.trainer": _never_choose_xla,
}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in AFTER_IMPORT else None
        if spec is None:
            return None
        run_module = spec.loader.exec_module

        def run_and_change(module: Any) -> None:
            run_module(module)
            AFTER_IMPORT[name](module)

        spec.loader.exec_module = run_and_change
        return spec  # type: ignore[no-any-return]


sys.meta_path.insert(0, _Finder)
