"""Install the project into .venv and run the tests, passing on any options to pytest."""

import sys

from environment import BIN, ROOT, install_project, run, with_display

command = with_display(BIN / "python", "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4")
install_project("qt,dev")
run(*command, *sys.argv[1:], cwd=ROOT)
