"""Pictures of results, and the HTML reports. Names load on first use, since Matplotlib is slow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
