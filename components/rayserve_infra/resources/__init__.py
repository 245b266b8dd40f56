"""The Pulumi components. Their type tokens and the names of their children are public."""
