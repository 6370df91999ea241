"""The packages, as they are installed. ./dev test package runs these."""
