import os
from pathlib import Path

archs = os.environ["TF_CUDA_COMPUTE_CAPABILITIES"]
Path(".tf_configure.bazelrc").write_text(f"build --action_env=ARCHS={archs}\n")
