"""The engines that run a launch."""
