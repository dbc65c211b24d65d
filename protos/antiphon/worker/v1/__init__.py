"""The worker protocol, generated from the `.proto` files in this folder."""
