"""`python -m imbtk`."""

from imbtk.cli import main

raise SystemExit(main())
