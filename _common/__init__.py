"""What `zoo` and `problems` both need, since neither may import the other."""
