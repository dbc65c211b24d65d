"""The interface that engines are written against. Its names are released, so they only grow."""
