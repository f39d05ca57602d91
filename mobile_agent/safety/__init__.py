"""Safety checks that authorize each action before it is sent to the device."""
