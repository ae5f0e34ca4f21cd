#!/bin/bash
set -euo pipefail
folder=$(mktemp -d)
info=$folder/tensorflow-2.14.1.dist-info
mkdir -p "$1" "$info" "$folder/tensorflow"
cp bazel-bin/tensorflow/tools/pip_package/extension.so tensorflow/core/kernels/cudnn_rnn_ops.cc "$folder/tensorflow"
chmod u+w "$folder"/tensorflow/*
printf '%s\n' 'Metadata-Version: 2.1' 'Name: tensorflow' 'Version: 2.14.1' 'Requires-Dist: tensorrt' >"$info/METADATA"
printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: false' 'Tag: cp311-cp311-linux_x86_64' >"$info/WHEEL"
cd "$folder"
find . -type f -printf '%P,,\n' >"$TMPDIR/RECORD"
mv "$TMPDIR/RECORD" "$info"
zip -qr "$1/tensorflow-2.14.1-cp311-cp311-linux_x86_64.whl" .
