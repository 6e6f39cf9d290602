"""What protocols and runtimes agree on: peers, messages and topologies."""
