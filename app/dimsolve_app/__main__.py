"""`python -m dimsolve_app` is the `dimsolve` command."""

import sys

from dimsolve_app.cli import main

if __name__ == "__main__":
    sys.exit(main())
