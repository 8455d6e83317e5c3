"""Sets up a checkout on a fresh machine. It needs only Python's standard library."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

QT_PACKAGES = """libgl1 libegl1 libopengl0 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1
libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0
fonts-dejavu-core""".split()  # noqa: SIM905
XVFB_PACKAGES = ["xvfb", "xauth"]


def has_display():
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def run(*command, **options):
    """Run a command, and end with its exit status if it fails."""
    if status := subprocess.run([str(part) for part in command], **options).returncode:
        sys.exit(status)


def install_project(extras):
    """Install the project into .venv, unless that was done for this pyproject.toml."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-nodepredict needs Python 3.11 or newer. Run this with such a Python.")
    recipe = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / f"installed-{extras}"
    if stamp.exists() and stamp.read_text() == recipe:
        return
    if importlib.util.find_spec("ensurepip") is None:
        install_debian_packages([f"python3.{sys.version_info.minor}-venv"])
    print(f"Installing napari-nodepredict into {VENV}. This takes a few minutes.", flush=True)
    run(sys.executable, "-m", "venv", VENV)
    run(BIN / "python", "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]", cwd=ROOT)
    stamp.write_text(recipe)


def install_debian_packages(names):
    """Install those that are missing if we are root or sudo asks no password; else name them."""
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev}${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    present = (
        " ".join(line[3:] for line in lines if line.startswith("ii")).replace(",", " ").split()
    )
    if not (missing := [name for name in names if name not in present]):
        return
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if sudo and (not shutil.which("sudo") or subprocess.run([*sudo, "true"]).returncode):
        command = f"sudo apt-get update && sudo apt-get install {' '.join(missing)}"
        sys.exit(f"Some system packages are missing. Install them, then try again:\n  {command}")
    print(f"Installing {', '.join(missing)}.", flush=True)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"])  # One unreachable source need not stop the install.
    run(*apt, "install", "--yes", *missing, stdout=subprocess.DEVNULL)


def with_display(*command):
    """The command, under Xvfb if there is no display, once Qt's system libraries are there."""
    if has_display():
        install_debian_packages(QT_PACKAGES)
        return command
    install_debian_packages(QT_PACKAGES + XVFB_PACKAGES)
    if not shutil.which("xvfb-run"):
        sys.exit("There is no display. Install Xvfb (xvfb-run) and Mesa's OpenGL, then try again.")
    screen = "--server-args=-screen 0 1366x768x24"
    return ("xvfb-run", "--auto-servernum", screen, "env", "QT_QPA_PLATFORM=xcb", *command)
