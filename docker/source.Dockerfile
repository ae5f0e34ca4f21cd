# The image for FROM=source: CUDA's compiler, and what TensorFlow's build scripts call. bazelisk,
# Python, auditwheel and the chosen cuDNN are mounted read-only.
ARG BASE=nvidia/cuda:11.8.0-devel-ubuntu20.04
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates g++ git make patch rsync unzip zip \
    && rm -rf /var/lib/apt/lists/*
ENTRYPOINT []
USER 65534:65534
