"""Trials of Conv2d, which the conv and depthwise families share."""
