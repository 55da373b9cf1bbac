"""Tokens with offsets, and windows. No TensorFlow."""
