import sys

from driftnest.worker.cli import main

sys.exit(main())
