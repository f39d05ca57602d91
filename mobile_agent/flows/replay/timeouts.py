"""The timeouts of flow steps, in seconds. Each wait ends as soon as the screen allows."""

TARGET_TIMEOUT = 4.0  # for a step's target; a page with a loading indicator gets additional time
LAUNCH_TIMEOUT = 10.0  # for the first target after an app launch, which a splash screen may hide
EFFECT_TIMEOUT = 3.0  # for an action's effect, in addition to the time that every action gets
WAIT_FOR_TIMEOUT = 30.0  # for a "Wait for ..." step
