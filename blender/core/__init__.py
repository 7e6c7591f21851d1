"""What every stage shares: tasks, the library, findings, options, errors and threads. It imports no stage."""
