"""`submit --from`: makes a profile of an existing workload, and names what it leaves behind."""
