import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:  # `python tools/edgepack_verify`, from a checkout.
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

    from edgepack_verify._main import main

    sys.exit(main())
