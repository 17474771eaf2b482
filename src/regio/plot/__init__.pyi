from .distributions import densities as densities
from .overlays import overlay as overlay
from .overlays import render_overlay as render_overlay
from .overlays import write_overlay as write_overlay
from .progress import convergence as convergence
from .scales import windows as windows
from .surfaces import surface as surface
