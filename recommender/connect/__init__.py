"""Work through a platform's own API: connecting, keeping it up to date, writing machine labels, and diagnosis."""
