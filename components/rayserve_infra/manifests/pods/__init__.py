"""What goes into a Ray pod."""
