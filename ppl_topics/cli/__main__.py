import sys

from ppl_topics.cli import main

sys.exit(main())
