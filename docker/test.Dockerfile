# The image that runs the regression suite. Python, the wheel and its CUDA libraries are mounted
# read-only; `--gpus` adds the driver.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65534:65534
