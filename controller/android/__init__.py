"""The driver for Android phones, which uses adb."""
