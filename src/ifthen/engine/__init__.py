"""From a problem to a posterior: the walk through the stages, and the explanation of conflicts."""
