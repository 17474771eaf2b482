from .distributions import densities as densities
from .overlays import overlay as overlay
from .overlays import render_overlay as render_overlay
from .overlays import write_overlay as write_overlay
