"""The agent alone under asyncio.gather, with no evaluation."""

import asyncio

import common as c

agent = c.make_agent()


async def run() -> int:
    slots = asyncio.Semaphore(c.ARGS.concurrency)

    async def one(i: int) -> bool:
        async with slots:
            asked = c.question(i % c.ARGS.n)
            return c.right_tools(asked, await agent(asked))

    return sum(await asyncio.gather(*map(one, range(c.TOTAL))))


c.finish(lambda: asyncio.run(run()))
