"""`make compare`: races the build of a commit against the working tree's, call by call."""
