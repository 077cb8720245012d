from mien._base.folders import natural_order as natural_order
from mien._base.point_names import numbered_names as numbered_names
