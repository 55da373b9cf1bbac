"""Keras layers, written with `keras.ops` alone so that they run on any backend."""
