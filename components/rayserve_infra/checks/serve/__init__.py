"""What Ray Serve would refuse, or do other than meant."""
