from .pyldavis import pyldavis_arguments as pyldavis_arguments
from .transformer import TopicTransformer as TopicTransformer
