# The image that compiles. It supplies only glibc: the pinned toolchain and the inputs are mounted
# read-only under /build, so the base image has no say in the wheel's bytes.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
WORKDIR /build
USER 65534:65534
