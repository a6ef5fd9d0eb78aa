"""Monte Carlo for wide random networks, on a GPU or on all cores of a CPU.

=======================================================  ==================
How heavy is one neuron's contribution to the kernel?    `tail`
How far is a width-N kernel from its limit?              `width`
What is the limiting kernel on my data?                  `kernel`
What do finite networks' kernels look like?              `sample_kernels`
What are an activation's coefficients, norms and phase?  `activation`
Do random features beat a linear model?                  `ridge`
What does a transformer do at initialisation?            `signal`
How heavy are the tails of my trained weights?           `fit`
Continue, refit or join stored runs                      `resume`, `report`, `merge`
What can I run on?                                       `devices`
=======================================================  ==================

Keywords are the command line's flags, with underscores.

>>> import widetail
>>> widetail.kernel([[1, 0], [0, 2]], activation="relu").round(3)
array([[0.5  , 0.318],
       [0.318, 2.   ]])
"""

from . import results
from ._experiments import activation, ridge, tail, width
from ._figure import Figure
from ._fit import fit
from ._kernels import kernel, sample_kernels
from ._native import VERSION
from ._notices import WidetailWarning
from ._report import Report
from ._runtime import Device, devices
from ._signal import signal
from ._stored import merge, report, resume

__version__: str = VERSION

__all__ = [
    "Device",
    "Figure",
    "Report",
    "WidetailWarning",
    "__version__",
    "activation",
    "devices",
    "fit",
    "kernel",
    "merge",
    "report",
    "results",
    "resume",
    "ridge",
    "sample_kernels",
    "signal",
    "tail",
    "width",
]
