"""The public API, generated from the `.proto` files in this folder."""
