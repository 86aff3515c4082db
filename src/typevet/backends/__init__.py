"""One module for each engine or server, behind the ports."""
