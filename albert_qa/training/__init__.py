"""Fine-tuning. The batches and the loss import without TensorFlow."""
