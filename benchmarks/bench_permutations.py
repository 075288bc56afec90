"""Lehmer codes and the metrics, on permutations of 15."""

import tracemalloc

import numpy as np

from permbench.metrics import score
from permbench.permutations import lehmer_decode, lehmer_encode


class Permutations:
    def setup(self):
        rng, ordered = np.random.default_rng(0), np.tile(np.arange(15), (20_000, 1))
        self.predicted, self.true = (rng.permuted(ordered, axis=1) for _ in range(2))
        self.groups = self.true // 2
        self.code = lehmer_encode(self.true)

    def time_lehmer_encode(self):
        lehmer_encode(self.true)

    def time_lehmer_decode(self):
        lehmer_decode(self.code)

    def time_metrics(self):
        score(self.predicted, self.true)

    def time_metrics_with_ties(self):
        score(self.predicted, self.true, self.groups)

    def track_peak_memory_of_metrics(self):
        tracemalloc.start()
        try:
            score(self.predicted, self.true, self.groups)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    track_peak_memory_of_metrics.unit = "bytes"
