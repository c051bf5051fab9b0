"""From stored moments to experiment results. `readout.build` is the entry point."""
