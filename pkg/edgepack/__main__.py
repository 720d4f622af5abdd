import sys

from edgepack.cli._main import main

sys.exit(main())
