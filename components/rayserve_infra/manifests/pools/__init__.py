"""What a pool's nodes need."""
