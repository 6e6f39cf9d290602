"""The live runtime: sites on real sockets, under mutual TLS."""
