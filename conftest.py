"""Environment and Hypothesis settings for all tests, in tests/ and benchmarks/tests/."""

import os
from pathlib import Path

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests must not reach a real API key, device or model hub through the developer's environment.
for name in list(os.environ):
    if name.startswith(("MOBILE_AGENT_", "OPENAI_", "DASHSCOPE_", "ANDROID_", "ADB_SERVER_", "SCRCPY_")):
        del os.environ[name]
os.environ |= {"HF_HUB_OFFLINE": "1", "ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0"}
# A test of the video stream selects it explicitly.
os.environ["MOBILE_AGENT_CAPTURE"] = "screencap"
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parent / ".cache")
