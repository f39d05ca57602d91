"""The driver for the screen, mouse and keyboard of this computer."""
