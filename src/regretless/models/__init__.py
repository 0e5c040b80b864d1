"""The compiled models of the table jobs, one package per job."""
