from .errors import InputError as InputError
from .features.measure import measure_nuclei as measure_nuclei
from .models.ensemble import MetastasisEnsemble as MetastasisEnsemble
from .models.msm_tree import MSMTree as MSMTree
from .nuclei.segment import segment_nuclei as segment_nuclei
from .nuclei.snake import refine_outlines as refine_outlines
from .slides.opening import open_slide as open_slide
from .workflow.recipe import Recipe as Recipe
from .workflow.region import analyze_region as analyze_region
from .workflow.region import analyze_slide as analyze_slide

__version__: str
