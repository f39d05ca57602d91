"""A command prefix that runs a program in a network namespace whose only interface is loopback."""

LOOPBACK_ONLY = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
