"""The shell of the virtual phone: an interpreter and emulated Android programs."""
