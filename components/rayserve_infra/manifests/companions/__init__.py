"""The objects that stand beside a RayService."""
