"""The coordinator: it validates, admits, dispatches and profiles calls, and supervises workers."""
