"""The simulated runtime: asyncio coroutines on a SimPy clock."""
