"""English words with two sounds, such as "record", and the choice between them."""
