from .errors import InputError as InputError
from .features.measure import measure_nuclei as measure_nuclei
from .formats.tables import read_table as read_table
from .formats.tables import write_table as write_table
from .models.ensemble import MetastasisEnsemble as MetastasisEnsemble
from .models.msm_tree import MSMTree as MSMTree
from .nuclei.segment import segment_nuclei as segment_nuclei
from .nuclei.snake import refine_outlines as refine_outlines
from .slides.opening import open_slide as open_slide
from .workflow.cohort import run_cohort as run_cohort
from .workflow.cohort_settings import CohortSettings as CohortSettings
from .workflow.recipe import Recipe as Recipe
from .workflow.region import analyze_region as analyze_region
from .workflow.region import analyze_slide as analyze_slide
from .workflow.study import Study as Study

__version__: str
