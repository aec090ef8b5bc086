import gc
from time import perf_counter, sleep

from shop_agents import case

from evaluator_agent import evaluate


class SlowToCollect:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        sleep(0.5)


def test_a_full_garbage_collection_is_not_the_agents_time():
    took = []

    def agent(messages):
        started = perf_counter()
        garbage = SlowToCollect()
        gc.collect()  # makes it old, so that only the next full collection frees it
        del garbage
        gc.collect()
        took.append(perf_counter() - started)
        return "Fine."

    (trial,) = evaluate(agent, [case()], rounds=1).trials
    assert trial.status == "passed" and trial.seconds < took[0]
