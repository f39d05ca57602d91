"""The client of scrcpy-server, which runs on the phone through `app_process` and installs nothing."""
