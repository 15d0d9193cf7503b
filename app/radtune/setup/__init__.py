"""From a machine and an install to a route, a launch and a plan."""
