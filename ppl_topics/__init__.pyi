from . import datasets as datasets
from . import distributed as distributed
from . import evaluation as evaluation
from . import inference as inference
from . import interop as interop
from . import models as models
from . import reporting as reporting
from .api import Fit as Fit
from .api import compare as compare
from .api import cross_validate as cross_validate
from .api import fit as fit
from .api import fit_spec as fit_spec
from .api import load as load
from .api import match_topics as match_topics
from .api import prior_check as prior_check
from .api import refit as refit
from .api import search_sizes as search_sizes
from .corpus import Corpus as Corpus
from .corpus import CorpusStore as CorpusStore
from .corpus import read_corpus as read_corpus
from .corpus import store_corpus as store_corpus
from .corpus import write_corpus as write_corpus
from .errors import DivergenceError as DivergenceError
from .errors import InputError as InputError
from .errors import TopicsWarning as TopicsWarning

__version__: str
