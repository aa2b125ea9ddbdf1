"""How keys are held, on every adapter that has a queue.

A job under flow control has a row until it ends, and a *tie* for each of its keys. A transaction
that enqueues or ends it changes only those, and leaves a *reminder* for each key that may now
need a decision. Decisions are made apart from it, under the key's *latch*: at once by the same
process, or by any dispatcher if that has died.
"""
