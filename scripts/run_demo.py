"""Install the project into .venv and run `nodepredict demo`, passing on any options."""

import sys

from environment import BIN, QT_PACKAGES, has_display, install_debian_packages, install_project, run

if has_display():
    install_debian_packages(QT_PACKAGES)
install_project("qt")
run(BIN / "nodepredict", "demo", *sys.argv[1:])
