"""Where the package meets packaging and CI."""
