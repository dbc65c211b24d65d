"""Where speech is: the detector and its thread, a channel's talker, and the edges of utterances."""
