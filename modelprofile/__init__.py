"""The library that the operator, the runner and the command line share."""
