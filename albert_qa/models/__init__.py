"""The encoder, the heads and `build_model`. They import without TensorFlow."""
