"""What engines share, whatever runs their arithmetic. Importing this needs only NumPy."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
