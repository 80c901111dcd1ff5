"""What every operator stands on: the CPU, the kernel table, programs and calls."""
