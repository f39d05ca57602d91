"""The ADB transport of the virtual phone: a private adb server, an adbd and its services."""
