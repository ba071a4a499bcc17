"""Facts about the CPU, the GPU and the software, and what makes timings noisy."""
