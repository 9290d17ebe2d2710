"""The one way to run a fit: `planning`, then `driving.drive`, then `result.result_tree`."""
