"""Fourier analysis of distributions over the symmetric group; see docs/symmetric.md.

A permutation σ is a sequence in which `σ[identity]` is that identity's track. Bad input raises
ValueError.
"""

from .clique import Clique
from .coupling import Coupling, coupling_matrix, littlewood_richardson
from .cuts import Cut, bicluster
from .operations import condition, join, mix, point_mass, shift, split
from .spectrum import Spectrum, plancherel_distance, uniform
from .tableaux import coefficient_count, dimension, partitions, standard_tableaux
from .transforms import inverse_transform, transform
from .tuple_marginals import marginals
from .young import representation

__all__ = [
    "Clique",
    "Coupling",
    "Cut",
    "Spectrum",
    "bicluster",
    "coefficient_count",
    "condition",
    "coupling_matrix",
    "dimension",
    "inverse_transform",
    "join",
    "littlewood_richardson",
    "marginals",
    "mix",
    "partitions",
    "plancherel_distance",
    "point_mass",
    "representation",
    "shift",
    "split",
    "standard_tableaux",
    "transform",
    "uniform",
]
