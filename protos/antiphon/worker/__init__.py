"""The private protocol between the coordinator and its workers."""
