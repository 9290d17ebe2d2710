import sys

from ppl_topics.cli.launching import launch

sys.exit(launch())
