"""What any TensorFlow wheel holds: read from its bytes, or asked of its own registries."""
