"""What the studies share: their command line, data, cache of finished work, pages and manifests."""
