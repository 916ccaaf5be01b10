"""Stand-ins for the platforms and a server to point them at. The benchmarks use them too."""
