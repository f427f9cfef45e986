"""Where pixels and tiles lie on the ground."""
