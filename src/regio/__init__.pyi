from . import export as export
from . import io as io
from . import plot as plot
from . import report as report
from . import search as search
from .api import competition as competition
from .api import iterate as iterate
from .api import partition as partition
from .api import segment as segment
from .api import select_scales as select_scales
from .errors import InputError as InputError
from .frames import segment_frames as segment_frames
from .image import Geometry as Geometry
from .image import Image as Image
from .io import read as read
from .io import write as write
from .models import Adaptive as Adaptive
from .models import Gaussian as Gaussian
from .models import Parzen as Parzen
from .result import Partition as Partition
from .result import Result as Result
from .result import Step as Step
from .result import StopReason as StopReason
from .solvers import LevelSet as LevelSet
from .solvers import PrimalDual as PrimalDual
from .solvers import Split as Split

__version__: str
