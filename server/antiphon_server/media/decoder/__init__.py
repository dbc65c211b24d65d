"""Decoders: the processes in which FFmpeg reads callers' files, one for each file or stream.

FFmpeg can crash, spin or allocate without bound on a bad file. Here that costs only its own call.
"""
