"""Reads a table's feed from NATS JetStream, as the events that `feedd.AsyncClient` reads over gRPC. It needs nats-py.

stream = feedd.natsfeed.subscribe(await nats.connect(), "db.flights", after=saved)
async for step in stream.steps():
    saved = stream.position(step.mark)  # store it with the step's effect
"""

from feedd.natsfeed._stream import Stream, subscribe

__all__ = ["Stream", "subscribe"]
