"""Monte Carlo for wide random networks, on a GPU or on all cores of a CPU.

=======================================================  ==================
How heavy is one neuron's contribution to the kernel?    `tail`
How far is a width-N kernel from its limit?              `width`
What is the limiting kernel on my data?                  `kernel`
What do finite networks' kernels look like?              `sample_kernels`
What are an activation's coefficients, norms and phase?  `activation`
Do random features beat a linear model?                  `ridge`
What does a transformer do at initialisation?            `signal`
What does gradient descent do to a wide network?         `train`
How heavy are the tails of my trained weights?           `fit`
What does the infinite network predict on my data?       `predict`
Continue, refit or join stored runs                      `resume`, `report`, `merge`
What can I run on?                                       `devices`
=======================================================  ==================

Keywords are the command line's flags, with underscores. With scikit-learn installed, there are also
`NetworkRegressor` and `NetworkClassifier`.

>>> import widetail
>>> widetail.kernel([[1, 0], [0, 2]], activation="relu").round(3)
array([[0.5  , 0.318],
       [0.318, 2.   ]])
"""

from typing import TYPE_CHECKING, Any

from . import results
from ._experiments import activation, ridge, tail, width
from ._figure import Figure
from ._fit import fit
from ._kernels import kernel, sample_kernels
from ._native import VERSION
from ._notices import WidetailWarning
from ._predict import predict
from ._prediction import Prediction
from ._report import Report
from ._runtime import Device, devices
from ._signal import signal
from ._stored import merge, report, resume
from ._train import train

if TYPE_CHECKING:
    from ._estimators import NetworkClassifier as NetworkClassifier
    from ._estimators import NetworkRegressor as NetworkRegressor

__version__: str = VERSION

__all__ = [
    "Device",
    "Figure",
    "Prediction",
    "Report",
    "WidetailWarning",
    "__version__",
    "activation",
    "devices",
    "fit",
    "kernel",
    "merge",
    "predict",
    "report",
    "results",
    "resume",
    "ridge",
    "sample_kernels",
    "signal",
    "tail",
    "train",
    "width",
]


def __getattr__(name: str) -> Any:
    """scikit-learn is optional and slow to import, so the estimators load when first used."""
    if name not in ("NetworkClassifier", "NetworkRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from . import _estimators
    except ImportError as error:
        raise ImportError(
            f"{name} needs scikit-learn 1.6 or later: pip install -U scikit-learn"
        ) from error
    return getattr(_estimators, name)
