"""An emulated scrcpy-server, which streams the virtual phone's display as H.264 and accepts control messages."""

from pathlib import Path

# A value for `--scrcpy-server`. The virtual phone executes no pushed code, so any file stands for the server.
PLACEHOLDER_SERVER_FILE = Path(__file__).with_name("placeholder-server.txt")
