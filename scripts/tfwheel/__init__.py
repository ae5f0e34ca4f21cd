"""Build, test and publish TensorFlow GPU wheels with working cuDNN RNNs."""
