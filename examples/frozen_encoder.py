"""Trains several heads on one frozen encoder, which then reads each window only once.

`reproduce_paper.py --frozen` uses it. The states take 270 KB for a SQuAD window.
"""

import hashlib

import h5py
import keras
import numpy as np
import tensorflow as tf

from albert_qa import Reader
from albert_qa.config import TrainingConfig
from albert_qa.engines import compiled
from albert_qa.engines.graph import serving_function
from albert_qa.models.build import assemble
from albert_qa.models.start import with_head, without_head
from albert_qa.progress import Progress
from albert_qa.records import MODEL_INPUTS
from albert_qa.training import plan
from albert_qa.training.batches import label_windows, shuffled_batches
from albert_qa.training.loop import rate_share
from albert_qa.training.step import TrainStep


class FrozenEncoder(keras.layers.Layer):
    """Stands in for a MODEL's encoder, and keeps its states in a file."""

    def __init__(self, model, path):
        super().__init__(name="encoder")
        self.start = without_head(plan.load_start(model))
        self.config = self.start.encoder
        graph = compiled.converted(serving_function(assemble(self.start, "float32")))
        self.encode = compiled.compiled(graph, "auto")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.kept = h5py.File(path, "a").require_group(self.start.fingerprint())

    def call(self, input_ids, token_type_ids, attention_mask):
        inputs = [input_ids, token_type_ids, attention_mask]
        states = tf.numpy_function(self.states, inputs, tf.float32)
        return tf.ensure_shape(states, self.compute_output_shape(input_ids.shape))

    def compute_output_shape(self, input_ids_shape):
        return (*input_ids_shape, self.config.hidden_size)

    def states(self, ids, segments, mask):
        states = np.zeros(self.compute_output_shape(ids.shape), np.float32)
        for row, length in enumerate(mask.sum(1)):
            window = [a[row : row + 1, :length] for a in (ids, segments, mask)]
            key = hashlib.sha256(window[0].tobytes()).hexdigest()
            if key not in self.kept:
                new = self.encode(dict(zip(MODEL_INPUTS, window, strict=True)))[0]
                self.kept[key] = new[0].astype(np.float16)
                self.kept.file.flush()
            states[row, :length] = self.kept[key][:]
        return states

    def reader(self, kind, examples, folder):
        """A new head after one epoch. `folder` gets it as an ordinary reader."""
        keras.utils.set_random_seed(0)
        start = (
            plan.load_start(folder) if folder.exists() else with_head(self.start, kind)
        )
        whole, tokenizer = assemble(start, "float32"), start.tokenizer
        inputs = [whole.input[name] for name in MODEL_INPUTS]
        model = keras.Model(
            whole.input, whole.get_layer("head")(self(*inputs), *inputs)
        )
        reading = start.reading_with().uncalibrated()
        if not folder.exists():
            config = TrainingConfig().with_rates(self.config, new_head=True)
            step = TrainStep(model, tf.distribute.get_strategy(), config, 8192)
            windows = label_windows(examples, tokenizer, reading)
            batches = shuffled_batches(windows, config.batch_size, config.seed)
            warmup = round(config.warmup * len(batches))
            with Progress(f"Training {kind}", len(batches)) as progress:
                for number, batch in enumerate(batches, 1):
                    share = rate_share(number, warmup, len(batches), config.schedule)
                    progress.add(note=f"loss {step(batch, number, share):.3f}")
            Reader(whole, tokenizer, reading).save(folder)
        return Reader(model, tokenizer, reading)
